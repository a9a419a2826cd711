//! `whodid serve` and `whodid ui`: the ledger over HTTP.

use super::stop::Stop;
use crate::failure::{Failure, Result};
use crate::output::{DIM, Format, paint};
use crate::{progress, user};
use rustix::{fs::Mode, process::umask};
use std::io::{self, Write};
use std::os::unix::{fs::FileTypeExt, net::UnixStream};
use std::path::{Path, PathBuf};
use std::{fs, net::Ipv4Addr, process::ExitCode};
use tokio::net::{TcpListener, UnixListener};
use whodid::Ledger;
use whodid::internal::Escaped;
use whodid_server::{Door, Token, router, serve};

/// Show sessions, files, diffs and commits in a browser
///
/// It prints a link, whose token can read and not change anything.
#[derive(clap::Args)]
#[command(after_help = "Example: whodid ui 9f65")]
pub struct Ui {
    /// The session to show first, by any unambiguous prefix [default: this repository's latest]
    session: Option<String>,
    #[command(flatten)]
    listening: Listening,
}

/// Offer the ledger to hosts in any language, over HTTP and JSON
#[derive(clap::Args)]
#[command(after_help = "Example: whodid serve --socket \"$XDG_RUNTIME_DIR/whodid.sock\"")]
pub struct Serve {
    /// Listen on a Unix socket that only you can open, instead of on a port
    #[arg(long, value_name = "PATH", conflicts_with = "port")]
    socket: Option<PathBuf>,
    /// Let operations reach this folder, although it is outside their workspace; may be repeated
    #[arg(long, value_name = "FOLDER")]
    grant: Vec<PathBuf>,
    /// Print the protocol's OpenAPI description, and exit
    #[arg(long, exclusive = true)]
    openapi: bool,
    #[command(flatten)]
    listening: Listening,
}

#[derive(clap::Args)]
struct Listening {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    stop: Stop,
    #[command(flatten)]
    format: Format,
}

/// Where the server listens.
#[derive(Default, serde::Serialize)]
struct Address {
    socket: Option<String>,
    url: Option<String>,
    token: Option<String>,
    page: Option<String>,
}

impl Ui {
    pub async fn run(self) -> Result {
        let ledger = user::ledger().await?;
        let mut selection = String::new();
        if let Some(prefix) = &self.session {
            let session = ledger.find(prefix).await?;
            let id = percent_encoding::utf8_percent_encode(
                session.id().as_str(),
                percent_encoding::NON_ALPHANUMERIC,
            );
            selection = format!("&session={id}");
        }
        self.listening.on_loopback(ledger, None, &selection).await
    }
}

impl Serve {
    pub async fn run(self) -> Result {
        if self.openapi {
            io::stdout().write_all(whodid_server::openapi().as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        // Binding changes the umask for a moment, so it comes before any other thread starts.
        let socket = self.socket.as_deref().map(Socket::bind).transpose()?;
        let builder = self.grant.iter().fold(user::builder()?, whodid::Builder::grant);
        let ledger = builder.progress(progress::of_views()).open().await?;
        let Some((listener, socket)) = socket else {
            return self.listening.on_loopback(ledger, Some(Token::new()?), "").await;
        };
        let address = Address { socket: Some(socket.0.to_string_lossy().into()), ..Address::default() };
        self.listening
            .until_stopped(&ledger, &address, serve(listener, router(ledger.clone(), Door::Private)))
            .await
    }
}

impl Listening {
    async fn on_loopback(&self, ledger: Ledger, host: Option<Token>, selection: &str) -> Result {
        let asked = self.port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, asked)).await.map_err(|cause| {
            Failure::new(format!("port {asked} can't be used: {cause}"), "leave out --port to get a free one")
        })?;
        let (port, page) = (listener.local_addr()?.port(), Token::new()?);
        let url = format!("http://127.0.0.1:{port}");
        let address = Address {
            socket: None,
            page: Some(format!("{url}/#token={}{selection}", page.as_str())),
            url: host.is_some().then_some(url),
            token: host.as_ref().map(|token| token.as_str().into()),
        };
        let routes = router(ledger.clone(), Door::Loopback { port, page, host });
        self.until_stopped(&ledger, &address, serve(listener, routes)).await
    }

    /// Operations that are under way still finish, since the runtime waits for them.
    async fn until_stopped(
        &self,
        ledger: &Ledger,
        address: &Address,
        server: impl IntoFuture<Output = io::Result<()>>,
    ) -> Result {
        let stopped = self.stop.listen()?;
        self.format.print(address, write_text)?;
        #[cfg(target_os = "linux")]
        let watching = super::watch::beside(ledger);
        #[cfg(not(target_os = "linux"))]
        let (watching, _) = (std::future::pending::<std::convert::Infallible>(), ledger);
        tokio::select! {
            ended = server => ended?,
            never = watching => match never {},
            () = stopped => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn write_text(out: &mut dyn Write, Address { socket, url, token, page }: &Address) -> io::Result<()> {
    for (name, value) in [("socket", socket), ("url", url), ("token", token), ("page", page)] {
        value.iter().try_for_each(|value| writeln!(out, "{name:7}{}", Escaped(value)))?;
    }
    writeln!(out, "{}", paint(DIM, "Ctrl-C stops the server."))
}

/// A socket's file, which goes when the server does.
struct Socket(PathBuf);

impl Socket {
    fn bind(path: &Path) -> Result<(UnixListener, Self)> {
        let is_left_over = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
            && UnixStream::connect(path).is_err_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused);
        if is_left_over {
            fs::remove_file(path)?;
        }
        let usual = umask(Mode::from_raw_mode(0o177));
        let listener = UnixListener::bind(path);
        umask(usual);
        let listener = listener.map_err(|cause| {
            let cause = format!("{} can't be used as a socket: {cause}", Escaped(&path.to_string_lossy()));
            Failure::new(cause, "name a short path that is not in use, in a folder that exists")
        })?;
        Ok((listener, Self(path.to_owned())))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // One that stays is replaced at the next start.
        let _ = fs::remove_file(&self.0);
    }
}
