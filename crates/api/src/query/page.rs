//! Paging.

use crate::{Invalid, Limits, Result};
use whodid_events::{Position, ReceiptId};

/// Which rows of a query to return.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Page {
    /// The `next` of the previous page.
    pub after: Option<ReceiptId>,
    /// The most rows; `None` for the `page_rows` limit.
    pub rows: Option<u64>,
}

impl Page {
    /// The first page.
    pub fn first() -> Self {
        Self::default()
    }

    /// The page that follows one whose `next` this is, if any does.
    pub fn next(self, next: Option<ReceiptId>) -> Option<Self> {
        next.map(|after| Self { after: Some(after), ..self })
    }

    /// The same page with another number of rows.
    #[must_use]
    pub fn rows(self, rows: u64) -> Self {
        Self { rows: Some(rows), ..self }
    }

    pub(crate) fn position(self) -> Option<Position> {
        self.after.map(|after| after.position)
    }

    /// The most rows that it holds.
    pub(crate) fn size(self, limits: &Limits) -> Result<u64> {
        let size = self.rows.unwrap_or(limits.page_rows.clamp(1, limits.max_page_rows.max(1)));
        if !(1..=limits.max_page_rows).contains(&size) {
            return Err(Invalid::PageSize(limits.max_page_rows).into());
        }
        Ok(size)
    }

    /// Takes this page's rows off `rows`, and returns them with the cursor of the next, if any.
    pub(crate) fn take<T, E: Into<crate::Error>>(
        self,
        limits: &Limits,
        mut rows: impl Iterator<Item = Result<T, E>>,
        cursor: impl Fn(&T) -> ReceiptId,
    ) -> Result<(Vec<T>, Option<ReceiptId>)> {
        let size = self.size(limits)?;
        let page = rows.by_ref().take(size as usize).collect::<Result<Vec<T>, E>>().map_err(Into::into)?;
        let has_more = page.len() as u64 == size && rows.next().is_some();
        let next = page.last().filter(|_| has_more).map(cursor);
        Ok((page, next))
    }
}
