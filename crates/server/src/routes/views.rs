//! Queries.

use crate::problem::{Code, Problem, Result};
use crate::schema::{Detail, View};
use crate::wire::PathText;
use schemars::JsonSchema;
use serde::Deserialize;
use whodid::*;

/// A page's `next`.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
struct Cursor(ReceiptId);

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        text.parse().map(Self).or(Err("expected the `next` of a page"))
    }
}

/// Declares a query. `of_session` and `paged` each add their parameters, and a method that reads them.
macro_rules! query {
    ($name:ident: of_session $(+ $more:ident)? { $($fields:tt)* }) => {
        query!($name$(: $more)? {
            /// The session's whole id.
            session: String,
            /// Answer as of this position, without comparing files with the disk.
            at: Option<u64>,
            $($fields)*
        });

        impl $name {
            async fn session(&self, ledger: &Ledger) -> Result<Session> {
                let session = ledger.session(&*self.session).await?;
                Ok(self.at.map(|at| session.at(Position(at))).unwrap_or(session))
            }
        }
    };
    ($name:ident: paged { $($fields:tt)* }) => {
        query!($name {
            /// The `next` of the previous page.
            after: Option<Cursor>,
            /// The most rows, within the `max_page_rows` limit.
            #[schemars(range(min = 1))]
            rows: Option<u64>,
            $($fields)*
        });

        impl $name {
            fn page(&self) -> Page {
                Page { after: self.after.map(|cursor| cursor.0), rows: self.rows }
            }
        }
    };
    ($name:ident { $($fields:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name { $($fields)* }
    };
}

query!(SessionsQuery: paged {
    /// Only those of the repository that holds this folder. `.` is where the server started.
    folder: Option<PathText>,
});

pub async fn sessions(ledger: Ledger, query: SessionsQuery) -> Result<View<Sessions>> {
    Ok(View(ledger.sessions(query.folder.as_ref().map(AsRef::as_ref), query.page()).await?))
}

query!(LineageQuery: of_session {});

pub async fn lineage(ledger: Ledger, query: LineageQuery) -> Result<View<Sessions>> {
    Ok(View(Sessions { sessions: query.session(&ledger).await?.lineage().await?, next: None }))
}

query!(FilesQuery: of_session + paged {
    /// Only rows whose path holds this text, in any case.
    text: Option<String>,
    /// Only rows with a receipt of this origin.
    origin: Option<View<Origin>>,
    /// Only rows in this net state.
    net: Option<View<Net>>,
});

pub async fn files(ledger: Ledger, query: FilesQuery) -> Result<View<FilesChanged>> {
    let (origin, net) = (query.origin.map(|word| word.0), query.net.map(|word| word.0));
    let filter = FileFilter { text: query.text.clone(), origin, net };
    Ok(View(query.session(&ledger).await?.files_matching(filter, query.page()).await?))
}

query!(PagedQuery: of_session + paged {});

pub async fn calls(ledger: Ledger, query: PagedQuery) -> Result<View<UnknownCalls>> {
    Ok(View(query.session(&ledger).await?.unknown_calls(query.page()).await?))
}

pub async fn timeline(ledger: Ledger, query: PagedQuery) -> Result<View<Timeline>> {
    Ok(View(query.session(&ledger).await?.timeline(query.page()).await?))
}

query!(ReceiptsQuery: of_session + paged {
    /// The row's path.
    path: PathText,
});

pub async fn receipts(ledger: Ledger, query: ReceiptsQuery) -> Result<View<PathLog>> {
    Ok(View(query.session(&ledger).await?.receipts(&query.path.0, query.page()).await?))
}

query!(RowQuery: of_session {
    /// The row's path.
    path: PathText,
});

pub async fn file_diff(ledger: Ledger, query: RowQuery) -> Result<Detail<Diff>> {
    Ok(Detail(query.session(&ledger).await?.diff_of(&query.path.0).await?))
}

query!(DiffQuery: of_session + paged {
    /// Only these files and folders.
    paths: Option<Vec<PathText>>,
});

pub async fn diff(ledger: Ledger, query: DiffQuery) -> Result<Detail<Diff>> {
    let paths = query.paths.iter().flatten().map(|path| path.as_ref().to_owned()).collect();
    let request = DiffRequest { paths, page: query.page(), uncut: false };
    Ok(Detail(query.session(&ledger).await?.diff(request).await?))
}

query!(CommitsQuery: paged {
    /// The session's whole id.
    session: String,
    /// Only this commit, or those of a range `A..B`.
    revision: Option<String>,
});

pub async fn commits(ledger: Ledger, query: CommitsQuery) -> Result<View<Commits>> {
    let request = commit_request(query.page(), query.revision.as_deref());
    Ok(View(ledger.session(query.session).await?.commits(request).await?))
}

query!(RepositoryQuery: paged {
    /// A folder in the repository.
    folder: PathText,
    /// Only this commit, or those of a range `A..B`.
    revision: Option<String>,
});

pub async fn repository_commits(ledger: Ledger, query: RepositoryQuery) -> Result<View<Commits>> {
    let request = commit_request(query.page(), query.revision.as_deref()).folder(query.folder.as_ref());
    Ok(View(ledger.commits(request).await?))
}

fn commit_request(page: Page, revision: Option<&str>) -> CommitRequest {
    revision.into_iter().fold(CommitRequest::default().page(page), CommitRequest::revision)
}

query!(RelatedQuery: of_session {
    /// A commit's whole hash.
    commit: Option<String>,
    /// The position that names a call or an operation.
    call: Option<u64>,
    /// A row's path.
    path: Option<PathText>,
});

pub async fn related(ledger: Ledger, query: RelatedQuery) -> Result<View<Related>> {
    let selected = match (&query.commit, query.call, &query.path) {
        (Some(hash), None, None) => Selected::Commit(Name::new(hash)),
        (None, Some(call), None) => Selected::Call(Position(call)),
        (None, None, Some(path)) => Selected::Path(path.0.clone()),
        _ => return Err(Problem::new(Code::Invalid, "give exactly one of commit, call and path")),
    };
    Ok(View(query.session(&ledger).await?.related(selected).await?))
}

query!(LogQuery: paged {
    /// The path. A relative one starts where the server started.
    path: PathText,
});

pub async fn log(ledger: Ledger, query: LogQuery) -> Result<View<PathLog>> {
    Ok(View(ledger.log(&query.path, query.page()).await?))
}

query!(BlameQuery {
    /// The file. A relative path starts where the server started.
    path: PathText,
});

/// A view, since the text may be of a file whose content is withheld.
pub async fn blame(ledger: Ledger, query: BlameQuery) -> Result<View<Blame>> {
    Ok(View(ledger.blame(query.path).await?))
}
