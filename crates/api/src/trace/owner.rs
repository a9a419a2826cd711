//! Which call a traced write belongs to.

use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Result, StoreError};
use foldhash::HashMap;
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::views::{Calls, Gate, Lineage};
use whodid_store::Snapshot;
use whodid_workspace::Caller;

/// Holds the position of the innermost traced run's call.
pub(super) const CALL_VARIABLE: &str = "WHODID_CALL";

/// An opaque call that takes receipts.
pub(super) struct Owner {
    pub session: SessionFacts,
    pub call: Position,
    pub route: (Route, Origin),
}

impl Owner {
    fn of(snapshot: &Snapshot, call: Position) -> Result<Option<Arc<Self>>> {
        let Some(row) = snapshot.view::<Calls>()?.call(call)? else { return Ok(None) };
        let Some(session) = snapshot.view::<Lineage>()?.session(row.session)? else { return Ok(None) };
        let route = (row.opened.route, row.opened.origin);
        Ok(Some(Self { session: SessionFacts::of(snapshot, session)?, call, route }.into()))
    }
}

/// The run's own call, and those that writers' environments have named.
pub(super) struct Owners {
    pub run: Arc<Owner>,
    variables: Vec<String>,
    known: HashMap<Vec<(String, String)>, Arc<Owner>>,
    /// No other call can be open before a traced process has opened the store.
    pub has_company: bool,
}

impl Owners {
    /// `variables` hold the keys of tool calls.
    pub fn new(core: &Core, call: Position, variables: &[String]) -> Result<Self> {
        let run = core.read(|snapshot| Owner::of(snapshot, call))?;
        Ok(Self {
            run: run.ok_or(StoreError::Damaged("a call that has just opened is missing"))?,
            variables: [variables, &[CALL_VARIABLE.into()]].concat(),
            known: HashMap::default(),
            has_company: false,
        })
    }

    /// The innermost call of the run's root that the caller's environment names, else the run's own.
    pub fn of(&mut self, core: &Core, caller: &dyn Caller) -> Result<Arc<Owner>> {
        if !self.has_company {
            return Ok(self.run.clone());
        }
        let named = caller.variables(&self.variables);
        if let Some(known) = self.known.get(&named) {
            return Ok(known.clone());
        }
        let (root, mut owner) = (self.run.session.root, self.run.clone());
        core.read(|snapshot| {
            for (name, value) in &named {
                let call = match Key::from(value.as_str()) {
                    _ if name == CALL_VARIABLE => value.parse().ok().map(Position),
                    key if key.is_valid() => {
                        snapshot.view::<Gate>()?.key(root, &key)?.map(|used| used.operation)
                    }
                    _ => None,
                };
                let inner = call.filter(|call| *call > owner.call).map(|call| Owner::of(snapshot, call));
                if let Some(inner) = inner.transpose()?.flatten().filter(|inner| inner.session.root == root) {
                    owner = inner;
                }
            }
            Ok(())
        })?;
        self.known.insert(named, owner.clone());
        Ok(owner)
    }
}
