//! The calls of a host that embeds the ledger.

use super::ROUNDS;
use crate::scene::{NEW, OLD};
use crate::timing::{Laps, runtime};
use crate::tree::{self, Tree};
use whodid::*;
use whodid_testkit::panel;

pub fn run(tree: &Tree, laps: &mut Laps) {
    runtime().block_on(async {
        let host = &mut Host { tree, laps };
        for _ in 0..ROUNDS {
            host.time("Ledger::open", open(tree)).await;
        }
        let ledger = open(tree).await.unwrap();
        for _ in 0..ROUNDS {
            host.ask_the_ledger(&ledger).await;
            host.ask_sessions(&ledger).await;
        }
        for round in 0..ROUNDS {
            let root = host.time("Ledger::start", ledger.start(format!("host-{round}"), tree.work())).await;
            let child = host.time("Session::spawn", root.spawn(format!("task-{round}"), Edge::Task)).await;
            host.change_files(&child, round).await;
            host.run_commands(&child).await;
            let undo = host.time("Session::undo", child.undo(UndoRequest::default())).await;
            assert_ne!(undo.status, UndoStatus::Refused);
            host.time("Session::end", child.end()).await;
            host.time("Session::archive", child.archive()).await;
            host.time("Session::delete", child.delete()).await;
            host.time("Ledger::upkeep", ledger.upkeep()).await;
        }
    });
}

async fn open(tree: &Tree) -> Result<Ledger> {
    Ledger::builder(tree.store()).upkeep(Upkeep::Manual).open().await
}

struct Host<'a> {
    tree: &'a Tree,
    laps: &'a mut Laps,
}

impl Host<'_> {
    async fn time<T>(&mut self, name: &str, call: impl Future<Output = Result<T>>) -> T {
        let start = std::time::Instant::now();
        let result = call.await;
        self.laps.add(&format!("`{name}`"), start.elapsed());
        result.unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    async fn ask_the_ledger(&mut self, ledger: &Ledger) {
        let (work, page) = (self.tree.work(), Page::first);
        let file = work.join(tree::name(0));
        self.time("Ledger::position", ledger.position()).await;
        self.time("Ledger::find(OLD)", ledger.find("00000001")).await;
        self.time("Ledger::latest", ledger.latest(&work)).await;
        self.time("Ledger::sessions", ledger.sessions(Some(&work), page())).await;
        self.time("Ledger::log(FILE)", ledger.log(&file, page())).await;
        self.time("Ledger::blame(FILE)", ledger.blame(&file)).await;
        self.time("Ledger::commits", ledger.commits(CommitRequest::default().folder(&work))).await;
        self.time("Ledger::subscribe(0).ready", ledger.subscribe(Position::ZERO).ready()).await;
        self.time("Ledger::export(0).ready", ledger.export(Position::ZERO, Default::default()).ready()).await;
    }

    async fn ask_sessions(&mut self, ledger: &Ledger) {
        let old = self.time("Ledger::session(OLD)", ledger.session(OLD)).await;
        let (new, page) = (ledger.session(NEW).await.unwrap(), Page::first);
        let file = LogicalPath::from_bytes(tree::name(0).as_bytes());
        let (filter, preview) = (
            FileFilter { text: Some("file99".into()), ..FileFilter::default() },
            UndoRequest { dry_run: true, ..UndoRequest::default() },
        );
        self.time("OLD.lineage", old.lineage()).await;
        self.time("OLD.files_changed", old.files_changed(page())).await;
        self.time("OLD.files_matching", old.files_matching(filter, page())).await;
        self.time("OLD.at(999).files_changed", old.at(Position(999)).files_changed(page())).await;
        self.time("OLD.unknown_calls", old.unknown_calls(page())).await;
        self.time("OLD.timeline", old.timeline(page())).await;
        self.time("OLD.replay.next", old.replay(ReplayFilter::default()).next()).await;
        self.time("NEW.inspect(FILE)", new.inspect(tree::name(0))).await;
        self.time("NEW.receipts(FILE)", new.receipts(&file, page())).await;
        self.time("NEW.diff", new.diff(DiffRequest::default())).await;
        self.time("NEW.diff_of(FILE)", new.diff_of(&file)).await;
        self.time("NEW.commits", new.commits(CommitRequest::default())).await;
        self.time("NEW.related(FILE)", new.related(Selected::Path(file))).await;
        assert_ne!(self.time("NEW.undo(dry_run)", new.undo(preview)).await.status, UndoStatus::Refused);
        self.time("NEW.subscribe(0).ready", new.subscribe(Position::ZERO).ready()).await;
        self.time("NEW.export(0).ready", new.export(Position::ZERO, Default::default()).ready()).await;
        self.time("NEW.agent_trace", new.agent_trace(ExportOptions::default())).await;
        self.time("NEW.provenance", new.provenance([])).await;
    }

    async fn change_files(&mut self, session: &Session, round: usize) {
        let (ledger, panel) = (session.ledger(), panel());
        let [first, second, third] = [0, 1, 2].map(|step| tree::source(3 * round + step, 100));
        let authorized = async |change: &Change| session.authorize(Route::AGENT_WRITE, &panel, change).await;
        let change = Change::new().write("host.rs", first);
        let context = self.time("Session::authorize", authorized(&change)).await;
        self.time("Ledger::apply", ledger.apply(&context, change)).await;

        let change = Change::new().write("host.rs", &*second).key("lease");
        let context = authorized(&change).await.unwrap();
        let prepared = self.time("Ledger::prepare", ledger.prepare(&context, change)).await;
        self.time("Session::resume", session.resume("lease")).await;
        std::fs::write(self.tree.work().join("host.rs"), second).unwrap();
        self.time("Prepared::commit", prepared.commit(Report::done())).await;

        let change = Change::new().write("host.rs", third);
        let prepared = ledger.prepare(&authorized(&change).await.unwrap(), change).await.unwrap();
        self.time("Prepared::abort", prepared.abort()).await;
    }

    async fn run_commands(&mut self, session: &Session) {
        let (call, panel) = (Call::new("bash", "make"), panel());
        let context =
            self.time("Session::authorize_call", session.authorize_call(Route::SHELL, &panel, &call)).await;
        let open = self.time("Ledger::open_call", session.ledger().open_call(&context, call.clone())).await;
        self.time("OpenCall::close", open.close(Outcome::Applied)).await;

        let guard = Guard::new().allow("src/part0").allow_dirty(true);
        let Preflight::Passed(run) = self.time("Session::preflight", session.preflight(guard, call)).await
        else {
            panic!("the run was refused");
        };
        let validation = self.time("GuardedRun::validate", run.validate(Ending::exit(0))).await;
        assert_eq!(validation.verdict, Verdict::Clean);
    }
}
