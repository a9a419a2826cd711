//! The parsers, the importer and the settings editor. For a long search, set `PROPTEST_CASES` and
//! `PROPTEST_RNG_SEED`.

mod compressed;
mod mutation;
mod payloads;
mod resuming;
mod settings;
mod transcripts;

use proptest::test_runner::{Config, RngSeed, TestRunner};
use whodid::{Ledger, Page};
use whodid_agents::Agent;
use whodid_agents::import::{ImportError, Request, Source, Summary};
use whodid_testkit::World;

fn runner(cases: u32) -> TestRunner {
    let (usual, is_set) = (Config::default(), |name| std::env::var_os(name).is_some());
    let cases = if is_set("PROPTEST_CASES") { usual.cases } else { cases };
    let rng_seed = if is_set("PROPTEST_RNG_SEED") { usual.rng_seed } else { RngSeed::Fixed(5) };
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..usual })
}

async fn import_into(ledger: &Ledger, world: &World, path: &str) -> Result<Summary, ImportError> {
    let (source, here) =
        (Source::Paths(vec![world.path(path)]), whodid::internal::workspace_of(world.path("")).await?);
    Request { agents: Agent::ALL.into(), source, here }.import(ledger, |_, _| ()).await
}

async fn import(world: &World, path: &str) -> Summary {
    import_into(&world.ledger, world, path).await.unwrap()
}

/// Reads the views of a session, if it has started.
async fn read_views(world: &World, id: &str) -> whodid::Result<()> {
    match world.ledger.session(id).await {
        Ok(session) => {
            session.files_changed(Page::first()).await?;
            session.unknown_calls(Page::first()).await?;
            session.lineage().await.map(drop)
        }
        Err(whodid::Error::UnknownSession(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
