//! The axes of the suite, its table of cases, and what each case must leave in Files Changed.

use serde_json::{Value, json};
use whodid::{Origin, Outcome};

/// Declares an axis with the list of its values.
macro_rules! axes {
    ($($(#[$meta:meta])* $axis:ident { $($(#[$value_meta:meta])* $value:ident),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $axis { $($(#[$value_meta])* $value),+ }

        impl $axis {
            pub const ALL: &[Self] = &[$(Self::$value),+];
        }
    )+};
}

axes! {
    /// How the change reaches the ledger. All three work on one store at the same time.
    Way {
        /// `whodid serve`, over its socket.
        Served,
        /// A Rust host that embeds the library. Only such a host has a log.
        Embedded,
        /// `whodid hook`.
        Hook,
    }

    /// The session that makes the change, by its edge to the root.
    Kin {
        Root,
        Task,
        Session,
        /// A task of the task.
        Grandchild,
        /// A task that is archived afterwards.
        Archived,
        Fork,
    }

    /// Where the file is.
    Place {
        Workspace,
        /// In the workspace, with the name of a key.
        Sensitive,
        /// In a granted folder beside the workspace, which is not in Git.
        Sibling,
        /// In another repository, which is granted.
        Repository,
        /// Behind a link that leads out of the workspace.
        Link,
        /// A host's own record, in a folder that Git ignores.
        Record,
        /// A binary file that an artifact owns.
        Artifact,
        /// In a folder that is not granted.
        Ungranted,
        /// In the ledger's own storage.
        Store,
    }

    /// Who else writes the file.
    Rival {
        Nobody,
        /// A person, while the operation is open.
        PersonMeanwhile,
        PersonAfterwards,
        /// An unrelated root, in another process.
        SessionAfterwards,
    }

    /// What happens to the engine between the work and the check.
    Upgrade {
        Same,
        /// A release with another version of a projector takes over, and the store is repacked.
        Migration,
        /// A newer release works in the store, recording stops, and this one takes over again.
        Rollback,
        /// The store says that it has a newer format, for a while.
        NewerFormat,
        /// The engine has no protocol generation in common with the host.
        Legacy,
    }
}

/// One change of one file, which held [`Case::old`].
#[derive(Debug, Clone, Copy)]
pub struct Case {
    pub number: usize,
    pub way: Way,
    pub origin: Origin,
    pub kin: Kin,
    pub place: Place,
    pub outcome: Outcome,
    pub rival: Rival,
    pub upgrade: Upgrade,
}

/// The unrelated root.
pub const RIVAL: &str = "rival";
pub const THEIRS: &str = "canary-theirs\n";

/// Every origin, edge, place and outcome together through the gate, and every edge, place and outcome
/// through the hooks. The other axes are scattered over those.
pub fn table() -> Vec<Case> {
    let (mut table, mut seed) = (Vec::new(), 1u64);
    let mut pick = |count: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % count
    };
    // Within a group, only the axes that are scattered differ.
    let key = |case: &Case| (case.way == Way::Hook, case.origin, case.kin, case.place, case.outcome);
    for group in possible().chunk_by(|a, b| key(a) == key(b)) {
        table.push(Case { number: table.len(), ..group[pick(group.len())] });
    }
    table
}

/// The whole cross product, less what can't happen.
pub fn possible() -> Vec<Case> {
    let mut cases = vec![Case::PLAIN];
    macro_rules! cross {
        ($($field:ident in $values:expr),+) => {$(
            cases = cases.iter().flat_map(|case| $values.iter().map(|&$field| Case { $field, ..*case })).collect();
        )+};
    }
    cross!(origin in Origin::ALL, kin in Kin::ALL, place in Place::ALL, outcome in Outcome::ALL);
    cross!(way in Way::ALL, rival in Rival::ALL, upgrade in Upgrade::ALL);
    cases.retain(Case::is_possible);
    cases
}

impl Kin {
    /// Whether a view of this session covers `other`.
    pub fn covers(self, other: Self) -> bool {
        self == other
            || self == Self::Root && other != Self::Fork
            || (self, other) == (Self::Task, Self::Grandchild)
    }

    /// Hooks and hosts each have a family of sessions.
    pub fn id(self, is_hooked: bool) -> String {
        let name = match self {
            Self::Root => "root",
            Self::Task => "root/task",
            Self::Session => "inner",
            Self::Grandchild => "root/deep",
            Self::Archived => "root/archived",
            Self::Fork => "fork",
        };
        format!("{}:canary-session-{name}", if is_hooked { "claude" } else { "host" })
    }
}

impl Place {
    /// Its folder, from the one that holds the workspace.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Workspace | Self::Sensitive => "work",
            Self::Sibling => "sibling",
            Self::Repository => "repository",
            Self::Link => "work/link",
            Self::Record => "work/.runs",
            Self::Artifact => "work/artifacts",
            Self::Ungranted => "ungranted",
            Self::Store => "store",
        }
    }

    /// Whether its names may leave the machine.
    pub fn is_public(self) -> bool {
        self.folder().starts_with("work") && self != Self::Sensitive
    }

    pub fn is_refused(self) -> bool {
        matches!(self, Self::Ungranted | Self::Store)
    }
}

impl Case {
    pub const PLAIN: Self = Self {
        number: 0,
        way: Way::Served,
        origin: Origin::Agent,
        kin: Kin::Root,
        place: Place::Workspace,
        outcome: Outcome::Applied,
        rival: Rival::Nobody,
        upgrade: Upgrade::Same,
    };

    /// Its value on each axis, by number.
    pub fn values(&self) -> [usize; 7] {
        let Self { way, origin, kin, place, outcome, rival, upgrade, .. } = *self;
        [way as _, origin as _, kin as _, place as _, outcome as _, rival as _, upgrade as _]
    }

    fn is_possible(&self) -> bool {
        let Self { way, origin, place, outcome, rival, .. } = *self;
        // A client's edit tool writes one file, wherever the agent may, and expects nothing of it.
        let suits_a_hook = origin == Origin::Agent
            && place != Place::Ungranted
            && !matches!(outcome, Outcome::Partial | Outcome::NotStarted)
            && (outcome != Outcome::Denied || place == Place::Store);
        (way != Way::Hook || suits_a_hook)
            && (!place.is_refused() || (outcome, rival) == (Outcome::Denied, Rival::Nobody))
            && (rival != Rival::PersonMeanwhile || outcome == Outcome::Applied)
    }

    pub fn session(&self) -> String {
        self.kin.id(self.way == Way::Hook)
    }

    pub fn route(&self) -> &'static str {
        match (self.origin, self.place) {
            (Origin::Agent, _) => "agent.patch",
            (Origin::User, Place::Workspace) => "user.review",
            (Origin::User, _) => "user.sidebar",
            (Origin::System, Place::Record) => "runner.record",
            (Origin::System, Place::Artifact) => "runner.artifact",
            (Origin::System, _) => "plugin.bookkeeping",
        }
    }

    /// The file's name, which no other case has.
    pub fn name(&self) -> String {
        match self.place {
            Place::Sensitive => format!("canary-private-{}.pem", self.number),
            place if place.is_public() => format!("canary-name-{}.txt", self.number),
            _ => format!("canary-outside-{}.txt", self.number),
        }
    }

    /// A file that does not exist, on which an operation of two steps fails.
    pub fn companion(&self) -> String {
        format!("rest-{}", self.name())
    }

    pub fn old(&self) -> String {
        format!("{}old\n", self.first_line())
    }

    pub fn intended(&self) -> String {
        format!("{}{}-{}\nend\n", self.first_line(), self.line(), self.number)
    }

    /// What a write that failed midway left.
    pub fn cut_short(&self) -> String {
        self.intended().replace("end\n", "")
    }

    fn first_line(&self) -> &'static str {
        if self.place == Place::Artifact { "\0\n" } else { "first\n" }
    }

    fn line(&self) -> &'static str {
        if self.has_evidence() { "canary-line" } else { "canary-withheld" }
    }

    fn has_evidence(&self) -> bool {
        !matches!(self.place, Place::Sensitive | Place::Artifact)
    }

    /// Whether a receipt knows that it changed the file, and how.
    pub fn is_change(&self) -> bool {
        matches!(self.outcome, Outcome::Applied | Outcome::Partial | Outcome::Failed)
    }

    /// The line that its session's patch must add.
    pub fn patch_line(&self) -> Option<String> {
        (self.is_change() && self.has_evidence()).then(|| format!("+canary-line-{}\n", self.number))
    }

    /// The rows that it must leave, by name. Each has the members that the case determines.
    pub fn rows(&self) -> Vec<(String, Value)> {
        let net = match self.outcome {
            _ if self.is_change() => "modified",
            Outcome::Interrupted => "unknown",
            _ => "unchanged",
        };
        let outcome = if self.outcome == Outcome::Partial { Outcome::Applied } else { self.outcome };
        let row = |net, outcome: Outcome| {
            json!({
                "net": net, "outcome": outcome.as_str(), "conflict": null, "receipts": 1,
                "origins": [self.origin.as_str()], "sessions": [self.session()],
            })
        };
        let mut own = row(net, outcome);
        if self.is_change() {
            self.describe_change(&mut own);
        }
        let companion = matches!(self.outcome, Outcome::Partial | Outcome::NotStarted)
            .then(|| (self.companion(), row("unchanged", Outcome::Failed)));
        (self.place != Place::Store).then(|| (self.name(), own)).into_iter().chain(companion).collect()
    }

    fn describe_change(&self, row: &mut Value) {
        row["conflict"] = match self.rival {
            Rival::Nobody => Value::Null,
            Rival::PersonMeanwhile => json!({ "kind": "interleaved", "by": null }),
            Rival::PersonAfterwards => json!({ "kind": "overwritten", "by": null }),
            Rival::SessionAfterwards => json!({ "kind": "overwritten", "by": RIVAL }),
        };
        row["confidence"] = json!(match self.outcome {
            Outcome::Failed => "declared",
            Outcome::Applied if self.is_applied_by_the_ledger() => "performed",
            _ => "verified",
        });
        row["evidence"] = json!(match self.place {
            Place::Sensitive => "unavailable",
            Place::Artifact => "binary",
            _ => "available",
        });
        if self.has_evidence() {
            row["added"] = json!(if self.outcome == Outcome::Failed { 1 } else { 2 });
            row["removed"] = json!(1);
        }
        if self.place == Place::Artifact && self.way != Way::Hook {
            row["artifact"] = json!("build-7");
        }
    }

    /// Whether the ledger does the work, or else the caller under a lease.
    pub fn is_applied_by_the_ledger(&self) -> bool {
        self.way != Way::Hook
            && self.rival != Rival::PersonMeanwhile
            && matches!(self.outcome, Outcome::Applied | Outcome::Denied | Outcome::NotStarted)
    }
}
