//! Every budget and limit, with its reason.

use serde::{Deserialize, Deserializer, de::Error as _};
use std::time::Duration;

const MIB: u64 = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

macro_rules! limits {
    ($($(#[$meta:meta])* $name:ident: $type:ty = $default:expr;)+) => {
        /// Budgets and limits. In `config.toml` they are the keys of `[limits]`.
        #[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Limits {
            $($(#[$meta])* pub $name: $type,)+
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }
    };
}

limits! {
    /// How long a context can start an operation. Short, so that a leaked one is of little use.
    #[serde(deserialize_with = "duration")]
    context_lifetime: Duration = Duration::from_secs(30);
    /// How long a lease or an opaque call stays open. A permission prompt may wait overnight.
    #[serde(deserialize_with = "duration")]
    lease_deadline: Duration = DAY;
    /// Receipts in one root, so that a runaway agent can't fill the disk.
    receipts_per_root: u64 = 500_000;
    /// Bytes of events in one root, for the same reason.
    #[serde(deserialize_with = "size")]
    metadata_per_root: u64 = 256 * MIB;
    /// Resources in one operation. Its receipts are one event, which is held in memory.
    resources_per_operation: u64 = 50_000;
    /// Denials that one root records in full. Past this, only their count grows.
    denials_per_root: u64 = 100;
    /// The largest file that is kept as evidence. It is held in memory for a diff.
    #[serde(deserialize_with = "size")]
    evidence_per_resource: u64 = 8 * MIB;
    /// Evidence of one session, before compression.
    #[serde(deserialize_with = "size")]
    evidence_per_session: u64 = 512 * MIB;
    /// Evidence of one root.
    #[serde(deserialize_with = "size")]
    evidence_per_root: u64 = 1024 * MIB;
    /// Evidence of the store. At this cap, the evidence of the longest idle roots expires.
    #[serde(deserialize_with = "size")]
    evidence_per_store: u64 = 8192 * MIB;
    /// The largest file that is hashed. Size, inode and time stand for a larger one's content, so
    /// that a hook stays quick.
    #[serde(deserialize_with = "size")]
    hashed_file: u64 = 256 * MIB;
    /// How long evidence is kept after its root's last operation.
    #[serde(deserialize_with = "duration")]
    evidence_lifetime: Duration = DAY.saturating_mul(30);
    /// How long a root is kept after its last activity; `None` for until it is deleted.
    #[serde(deserialize_with = "some_duration")]
    receipt_lifetime: Option<Duration> = None;
    /// How long a hook may keep an agent waiting.
    #[serde(deserialize_with = "duration")]
    hook_time: Duration = Duration::from_secs(5);
    /// Entries that a hook's audit looks at.
    audit_entries: u64 = 1_000_000;
    /// How long a hook's audit may take.
    #[serde(deserialize_with = "duration")]
    audit_time: Duration = Duration::from_secs(2);
    /// Paths that an audit lists. It counts the rest.
    audit_paths: u64 = 200;
    /// Entries that each scan of a guarded run looks at, ignored folders included.
    guard_entries: u64 = 20_000_000;
    /// How long each scan of a guarded run may take. The first one reads every file.
    #[serde(deserialize_with = "duration")]
    guard_time: Duration = Duration::from_secs(10 * 60);
    /// Files and folders that the watcher watches. Each holds about 1 KiB of the kernel's memory.
    watches: u64 = 1_000_000;
    /// How long the watcher may take to give a sign of life, up to a fifth of `hook_time`. Then the
    /// caller does the work alone.
    #[serde(deserialize_with = "duration")]
    watcher_time: Duration = Duration::from_millis(200);
    /// The newest commits that are searched for links, so that a huge history stays quick.
    commits_searched: u64 = 100_000;
    /// Links that one commit lists, since any number of sessions may share a path with it. Direct
    /// links are always listed.
    links_per_commit: u64 = 20;
    /// Rows in a page, unless the caller asks for another number.
    #[serde(deserialize_with = "positive")]
    page_rows: u64 = 200;
    /// The most rows in a page.
    #[serde(deserialize_with = "positive")]
    max_page_rows: u64 = 1_000;
    /// One file's patch in a response. A longer one is cut, and says so.
    #[serde(deserialize_with = "size")]
    patch: u64 = 2 * MIB;
    /// A hook's payload, a request's body, a `.json` transcript, and a file that `apply` edits in memory.
    #[serde(deserialize_with = "size")]
    payload: u64 = 64 * MIB;
    /// The changes that building or checking views holds in memory. The rest waits on the disk.
    #[serde(deserialize_with = "size")]
    build_memory: u64 = whodid_store::Options::BUILD_MEMORY as u64;
    /// Spawn edges between a session and its root. Each ancestor has its own rows.
    spawn_depth: u32 = 256;
}

impl Limits {
    /// A hook may wait for the watcher twice, and must still have time to work alone.
    pub(crate) fn greeting_time(&self) -> Duration {
        self.watcher_time.min(self.hook_time / 5)
    }
}

fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    std::num::NonZeroU64::deserialize(deserializer).map(u64::from)
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    bytesize::ByteSize::deserialize(deserializer).map(|size| size.as_u64())
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let wrong = || D::Error::custom(r#"expected a duration such as "500ms", "30s", "24h" or "30d""#);
    let span: jiff::Span =
        String::deserialize(deserializer).map_err(|_| wrong())?.parse().map_err(|_| wrong())?;
    let signed = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).map_err(|_| wrong())?;
    signed.try_into().map_err(|_| wrong())
}

fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}
