//! Installs hooks in a client's own settings, checks them, and takes them out again.

mod probe;
mod settings;
mod splice;

use crate::Agent;
use crate::hook::IF_ENABLED;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{fs, os::unix::fs::PermissionsExt};

/// How a client is made to run hooks.
pub(crate) enum Wiring {
    /// By commands in a JSON file.
    Settings {
        file: &'static str,
        events: &'static [&'static str],
        /// What keeps the client from running the hooks in that file, and the way out.
        obstacle: fn(&Path, &serde_json::Value) -> Option<String>,
    },
    /// By a file of our own.
    Plugin { file: &'static str, source: &'static str },
}

/// The line of a plugin's source that names the program to run.
const PLUGIN_PROGRAM: &str = "const PROGRAM = ";

/// One client's hooks for one user.
#[derive(Debug, Clone)]
pub struct Installation {
    agent: Agent,
    folder: PathBuf,
}

/// A settings file can't be changed. It is left as it was.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// It can't be read or written.
    #[error("{}: {source}", file.display())]
    Io {
        /// The file.
        file: PathBuf,
        /// What the filesystem said.
        source: io::Error,
    },
    /// It does not hold what the client expects.
    #[error("{}, line {line}: {cause}", file.display())]
    Wrong {
        /// The file.
        file: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
}

impl Installation {
    /// The hooks of `agent` for the user whose home is `home`.
    pub fn new(agent: Agent, home: &Path) -> Self {
        Self { agent, folder: (agent.client().folder)(home) }
    }

    /// Whether the user has the client: its settings folder, or its program on the `PATH`.
    pub fn is_found(&self) -> bool {
        let path = std::env::var_os("PATH").unwrap_or_default();
        self.folder.is_dir()
            || std::env::split_paths(&path).any(|folder| folder.join(self.agent.as_str()).is_file())
    }

    /// The file that holds the hooks.
    pub fn file(&self) -> PathBuf {
        let (Wiring::Settings { file, .. } | Wiring::Plugin { file, .. }) = self.agent.client().wiring;
        self.folder.join(file)
    }

    /// Has the client run `program` as its hook. Returns whether anything changed.
    pub fn install(&self, program: &str) -> Result<bool, SetupError> {
        self.change(|text| match self.agent.client().wiring {
            Wiring::Settings { events, .. } => {
                settings::install(text, self.agent, events, &command(self.agent, program)).map(Some)
            }
            Wiring::Plugin { source, .. } => {
                let line = |program| format!("{PLUGIN_PROGRAM}{};", serde_json::Value::from(program));
                match text {
                    Some(text) if !text.contains(PLUGIN_PROGRAM) => {
                        Err((1, "this is not whodid's plugin".into()))
                    }
                    _ => Ok(Some(source.replacen(&line("whodid"), &line(program), 1))),
                }
            }
        })
    }

    /// Removes what [`install`](Self::install) added. Returns whether anything changed.
    pub fn uninstall(&self) -> Result<bool, SetupError> {
        self.change(|text| match (text, &self.agent.client().wiring) {
            (Some(text), Wiring::Settings { .. }) => settings::uninstall(text, self.agent),
            (text, _) => Ok(text.filter(|text| !text.contains(PLUGIN_PROGRAM)).map(Into::into)),
        })
    }

    /// The shell command that the client runs, if every hook is installed.
    pub fn command(&self) -> Result<Option<String>, SetupError> {
        let Some(text) = self.read()? else { return Ok(None) };
        match self.agent.client().wiring {
            Wiring::Settings { events, .. } => {
                settings::command(&text, self.agent, events).map_err(|fault| self.wrong(fault))
            }
            Wiring::Plugin { .. } => {
                let quoted =
                    text.lines().find_map(|line| line.strip_prefix(PLUGIN_PROGRAM)?.strip_suffix(';'));
                let program = quoted.and_then(|quoted| serde_json::from_str::<String>(quoted).ok());
                Ok(program.map(|program| command(self.agent, &program)))
            }
        }
    }

    /// What keeps the client from running the installed hooks, and the way out.
    pub fn obstacle(&self) -> Option<String> {
        let Wiring::Settings { obstacle, .. } = self.agent.client().wiring else { return None };
        obstacle(&self.file(), &settings::value(&self.read().ok()??)?)
    }

    fn read(&self) -> Result<Option<String>, SetupError> {
        match fs::read_to_string(self.file()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => text.map(Some).map_err(|source| SetupError::Io { file: self.file(), source }),
        }
    }

    fn wrong(&self, (line, cause): splice::Fault) -> SetupError {
        SetupError::Wrong { file: self.file(), line, cause }
    }

    /// `None` stands for no file, on both sides.
    fn change(
        &self,
        new: impl FnOnce(Option<&str>) -> Result<Option<String>, splice::Fault>,
    ) -> Result<bool, SetupError> {
        let (file, old) = (self.file(), self.read()?);
        let written = match new(old.as_deref()).map_err(|fault| self.wrong(fault))? {
            new if new == old => return Ok(false),
            Some(new) => replace(&file, &new),
            None if file.is_symlink() => replace(&file, "{\n}\n"),
            None => fs::remove_file(&file),
        };
        written.map(|()| true).map_err(|source| SetupError::Io { file, source })
    }
}

/// Gemini CLI stops a call if its hook crashes or is missing, so the command never fails.
fn command(agent: Agent, program: &str) -> String {
    format!("{}{}", shlex::try_quote(program).unwrap_or_default(), after_program(agent))
}

fn after_program(agent: Agent) -> String {
    format!(" hook {agent} {IF_ENABLED} || true")
}

/// Whether `init` wrote this command, for a program in any place. One that does more is the user's.
pub(crate) fn is_own_command(agent: Agent, command: &str) -> bool {
    command.strip_suffix(&after_program(agent)).and_then(shlex::split).is_some_and(|words| words.len() == 1)
}

/// Replaces a file atomically, and keeps its mode. A link, as into a dotfiles repository, stays one.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = if file.is_symlink() { file.canonicalize()? } else { file.to_owned() };
    let folder = file.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    let mode = file.metadata().map_or(fs::Permissions::from_mode(0o600), |old| old.permissions());
    staged.write_all(text.as_bytes())?;
    staged.as_file().set_permissions(mode)?;
    staged.as_file().sync_all()?;
    Ok(staged.persist(file).map(drop)?)
}
