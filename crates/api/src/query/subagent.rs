//! Finds a child session by the short name that reports give it.

use crate::{Error, Result};
use whodid_events::SessionId;
use whodid_projections::views::{Lineage, SessionRow};

/// The one child that `name` abbreviates. Each part of it between slashes begins the same part of the
/// id, and the first parts may be left out: `claude:82ef/add8` and `add8` can be one session.
pub(super) fn find(lineage: &Lineage, name: SessionId) -> Result<SessionRow> {
    let (own, mut fits) = (name.as_str().rsplit('/').next().unwrap_or_default(), Vec::<SessionRow>::new());
    if own.is_empty() {
        return Err(Error::UnknownSession(name));
    }
    for no in lineage.own_name_starting_with(own)? {
        let is_new_fit = |row: &SessionRow| abbreviates(&name, &row.id) && !fits.contains(row);
        let fit = lineage.session(no?)?.filter(is_new_fit);
        fits.extend(fit);
        if fits.len() == super::MAX_CANDIDATES {
            break;
        }
    }
    match <[_; 1]>::try_from(fits) {
        Ok([row]) => Ok(row),
        Err(fits) if fits.is_empty() => Err(Error::UnknownSession(name)),
        Err(fits) => Err(Error::Ambiguous(fits.into_iter().map(|row| row.id).collect())),
    }
}

fn abbreviates(name: &SessionId, id: &SessionId) -> bool {
    let begins = |part: &str, start: &str| {
        part.starts_with(start) || part.split_once(':').is_some_and(|(_, rest)| rest.starts_with(start))
    };
    let mut parts = id.as_str().rsplit('/');
    name.as_str()
        .rsplit('/')
        .all(|start| !start.is_empty() && parts.next().is_some_and(|part| begins(part, start)))
}
