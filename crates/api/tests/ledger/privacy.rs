//! Canaries: what is stored, and what crosses each boundary.

use std::fmt::Debug;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::{Arc, Mutex};
use whodid::internal::exposure::{Field, Rule};
use whodid::*;
use whodid_testkit::{Moment, World, panel};

/// Joined at run time, so that no scanner takes this file for a leak.
fn secret() -> String {
    ["ghp", "_", &"Canary0".repeat(5), "x"].concat()
}

/// Everything that left the ledger, by where it went.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<Sighting>>>);

type Sighting = (Option<Boundary>, String);

impl Seen {
    fn debug(&self, value: &impl Debug) {
        self.0.lock().unwrap().push((None, format!("{value:?}")));
    }

    fn result<T: Expose + Debug>(&self, result: Result<T>) {
        self.debug(&result);
        let mut seen = self.0.lock().unwrap();
        match result {
            Ok(value) => {
                seen.extend(Boundary::ALL.map(|at| (Some(at), serde_json::to_string(&value.at(at)).unwrap())))
            }
            Err(error) => seen
                .extend([(Some(Boundary::Error), error.to_string()), (Some(Boundary::Log), error.for_log())]),
        }
    }

    /// The boundaries at which `canary` was seen; `None` is `Debug`.
    fn places(&self, canary: &str) -> Vec<Option<Boundary>> {
        let seen = self.0.lock().unwrap();
        let all = [None].into_iter().chain(Boundary::ALL.map(Some));
        all.filter(|place| seen.iter().any(|(at, text)| at == place && text.contains(canary))).collect()
    }
}

impl Write for Seen {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().push((Some(Boundary::Log), String::from_utf8_lossy(bytes).into()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Drives every outcome and error over the canaries, and returns a context's token.
async fn drive(world: &World, seen: &Seen) -> String {
    let new =
        NewSession::new("canary-session").folder(world.path("")).title(&format!("canary-title {}", secret()));
    let s = world.ledger.start_with(new).await.unwrap();
    let write = |path: &str, text: &str| Change::new().write(path, text);
    for change in [
        write("alias/canary-name", "canary-line\n").write("canary-private.pem", "canary-withheld"),
        write("code.rs", &format!("let token = \"{}\";\n", secret())).write("../granted/canary-outside", "x"),
        Change::new().edit("alias/canary-name", &*secret(), "x"),
        Change::new().mkdir("canary-private.pem"),
        write("alias/canary-name", "x").expecting(Expected::content("canary-line")),
        write("../canary-outside", "x"),
        write("alias/missing/../x", "x"),
        write("../store/x", "x"),
    ] {
        seen.debug(&change);
        seen.result(world.try_apply(&s, change).await);
    }
    world.provider.at(Moment::Before(1), || Err(std::io::ErrorKind::StorageFull.into()));
    seen.result(world.try_apply(&s, write("alias/1", "1").write("alias/2", "2").write("alias/3", "3")).await);
    for (name, end) in
        [("alias/aborted", None), ("alias/interrupted", Some("other")), (".env", Some(&*secret()))]
    {
        let prepared = world.prepare(&s, write(name, &secret())).await;
        seen.debug(&prepared);
        end.inspect(|text| world.put(name, text));
        seen.result(prepared.abort().await);
    }
    let call =
        Call::new("Bash", &format!("canary-command --password hunter2canary {}\ncanary-heredoc", secret()));
    let _pending =
        (world.prepare(&s, write("alias/pending", "x")).await, world.shell(&s, call.clone()).await);
    let context = s.authorize(Route::AGENT_WRITE, &panel(), &write("f", "x")).await.unwrap();
    seen.result(world.ledger.apply(&context, write("g", "x")).await);
    seen.debug(&(
        &context,
        call,
        &s,
        &world.ledger,
        s.workspace(),
        s.inspect("alias/canary-name").await,
        s.inspect(".env").await,
    ));
    seen.result(world.ledger.start("s", world.path("alias/missing")).await.map(|_| 0u64));
    for row in world.changes(&s).await {
        seen.result(s.receipts(&row.path, Page::first()).await);
    }
    seen.result(s.files_changed(Page::first()).await);
    seen.result(s.diff(DiffRequest::default()).await);
    seen.result(world.ledger.sessions(None, Page::first()).await);
    seen.result(world.ledger.gc().await);
    context.token().to_owned()
}

#[tokio::test]
async fn each_canary_crosses_only_the_boundaries_that_the_matrix_allows() {
    let (world, seen) =
        (World::with(|builder, top| builder.grant(top.join("granted"))).await, Seen::default());
    std::fs::create_dir(world.path("canary-canonical")).unwrap();
    symlink("canary-canonical", world.path("alias")).unwrap();
    // While there is just one subscriber, tracing asks the first thread that reaches a span whether
    // it is wanted, and that may be another test's.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let log = seen.clone();
    let log =
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(move || log.clone());
    let _logging = tracing::subscriber::set_default(
        log.with_span_events(tracing_subscriber::fmt::format::FmtSpan::NEW).finish(),
    );
    let token = drive(&world, &seen).await;

    let digest = host::Digest::of(b"canary-line\n").0;
    let (hex, numbers) =
        (blake3::Hash::from(digest).to_string(), format!("{:?}", &digest[..4]).replace(']', ""));
    let work = world.path("").display().to_string();
    for never in [
        &secret(),
        "hunter2canary",
        "canary-heredoc",
        "canary-withheld",
        "canary-canonical",
        &work,
        &hex[..16],
        &numbers,
        &token,
        "SensitivePath",
        "Secret)",
    ] {
        assert_eq!(seen.places(never), [], "{never}");
    }
    let classes = [
        ("canary-session", Field::SessionId),
        ("canary-name", Field::Path),
        ("canary-private", Field::PrivatePath),
        ("canary-outside", Field::PrivatePath),
        ("canary-title", Field::Summary),
        ("canary-command", Field::Summary),
        ("canary-line", Field::Patch),
    ];
    for (canary, field) in classes {
        // `Debug` text ends up in error messages, and is held to their rule.
        let allowed = [None]
            .into_iter()
            .chain(Boundary::ALL.map(Some))
            .filter(|at| field.rule(at.unwrap_or(Boundary::Error)) == Rule::Allow);
        assert_eq!(seen.places(canary), Vec::from_iter(allowed), "{canary}");
    }
    assert!(seen.places("authorize{").contains(&Some(Boundary::Log)));
    for never in [&secret(), "hunter2canary", "canary-heredoc", "canary-withheld", &token] {
        assert!(!world.store_holds(never), "{never}");
    }
    assert!(world.store_holds("canary-line") && world.store_holds("canary-command"));
}

#[tokio::test]
async fn a_withheld_file_has_receipts_and_only_the_host_learns_why() {
    let world = World::new().await;
    world.put(".env", "A=1\nB=2\n");
    symlink(".env", world.path("settings")).unwrap();
    let s = world.start("s").await;
    let prepared = world.prepare(&s, Change::new().edit("settings", "B=2", "B=3")).await;
    world.put(".env", "A=1\nB=3\n");
    prepared.commit(Report::done()).await.unwrap();
    world.apply(&s, Change::new().write("code", secret()).rename(".env", "harmless")).await;
    for path in ["settings", "code"] {
        assert_eq!(world.row(&s, path).await.evidence, Evidence::Unavailable);
    }
    let receipt = &world.ledger.log(world.path(".env"), Page::first()).await.unwrap().receipts[0];
    assert_eq!((receipt.confidence, receipt.added), (Confidence::Verified, Some(1)));
    let row = s.inspect("code").await.unwrap().unwrap();
    assert!(row.states.as_ref().unwrap().1.file().unwrap().keeping == host::Keeping::Secret);
    assert!(serde_json::to_string(&row.canonical).is_err() && serde_json::to_string(&row.states).is_err());
    assert_eq!(world.stored_contents().len(), 0);
}

#[tokio::test]
async fn the_store_is_private() {
    let world = World::new().await;
    world.apply(&world.start("s").await, Change::new().write("f", "x")).await;
    world.ledger.gc().await.unwrap();
    assert_eq!(world.store().metadata().unwrap().mode() & 0o777, 0o700);
    assert!(World::tree_of(&world.store()).values().all(|(mode, _)| mode & 0o077 == 0));
}

#[test]
fn the_docs_show_the_matrix_and_every_limit() {
    let docs =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/privacy.md")).unwrap();
    let row = |field: Field| {
        let rules = Boundary::ALL.map(|boundary| format!("{:?}", field.rule(boundary)).to_lowercase());
        format!("| {} | {} |\n", field.describe(), rules.join(" | "))
    };
    let table = Field::ALL.map(row).concat();
    assert!(docs.contains(&table), "docs/privacy.md must hold:\n{table}");

    let docs =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md")).unwrap();
    let example = docs.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert_eq!(example.parse::<Config>().unwrap(), Config::default());
    for name in format!("{:#?}", Limits::default()).lines().filter_map(|line| line.trim().split_once(':')) {
        assert!(example.contains(&format!("{} = ", name.0)), "{}", name.0);
    }
}
