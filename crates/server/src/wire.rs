//! Changes, calls and contexts as requests spell them.

use crate::schema::View;
use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use std::path::Path;
use whodid::{Call, Change, Context, Expected, LogicalPath, Replacement, Route, Verb, Which};

/// A path. One that is not UTF-8, or starts with a quote, is quoted as Git does it.
#[derive(Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(inline, with = "String")]
pub struct PathText(pub LogicalPath);

impl From<String> for PathText {
    fn from(text: String) -> Self {
        Self(LogicalPath::unquote(&text))
    }
}

impl AsRef<Path> for PathText {
    fn as_ref(&self) -> &Path {
        self.0.as_path()
    }
}

/// Text, or any bytes in Base64.
#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"expected a string, or {"base64": "..."} with valid Base64"#
)]
pub enum Content {
    Text(String),
    Bytes {
        #[serde(deserialize_with = "from_base64")]
        #[schemars(with = "String", extend("contentEncoding" = "base64"))]
        base64: Vec<u8>,
    },
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
}

impl From<Content> for Vec<u8> {
    fn from(content: Content) -> Self {
        match content {
            Content::Text(text) => text.into(),
            Content::Bytes { base64 } => base64,
        }
    }
}

/// One operation: steps that are declared together and done in order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Change")]
pub struct WireChange {
    /// Names the request within its root, so that a retry is known as one.
    pub key: String,
    steps: Vec<ChangeStep>,
    /// Lets a folder with too many descendants go ahead, with only a count of the rest.
    bounded_manifest: Option<bool>,
}

impl From<WireChange> for Change {
    fn from(WireChange { key, steps, bounded_manifest }: WireChange) -> Self {
        let change = change_of(steps).key(key);
        if bounded_manifest == Some(true) { change.bounded_manifest() } else { change }
    }
}

pub fn change_of(steps: Vec<ChangeStep>) -> Change {
    steps.into_iter().fold(Change::new(), |change, step| step.add_to(change))
}

macro_rules! steps {
    ($change:ident, $path:ident; $(
        $(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* } => $add:expr;
    )+) => {
        /// What to do at one path. A relative path starts at the session's workspace.
        #[derive(Deserialize, JsonSchema)]
        #[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
        pub enum ChangeStep {$(
            $(#[$meta])*
            $name {
                path: PathText,
                $($(#[$field_meta])* $field: $type,)*
                /// What must be at the path. A mismatch denies the whole change.
                expect: Option<Expectation>,
                /// Whether the step is a formatter's side effect.
                by_formatter: Option<bool>,
                /// A link to the artifact that owns the file.
                artifact: Option<String>,
            },
        )+}

        impl ChangeStep {
            fn add_to(self, $change: Change) -> Change {
                match self {$(
                    Self::$name { path: $path, $($field,)* expect, by_formatter, artifact } => {
                        qualified($add, expect, by_formatter, artifact)
                    }
                )+}
            }
        }
    };
}

steps! {
    change, path;
    /// Creates or replaces a file.
    Write { content: Content } => change.write(path, content);
    /// Replaces text in a file.
    Edit {
        old: Content,
        new: Content,
        /// Whether to replace every occurrence. Otherwise there must be exactly one.
        all: Option<bool>
    } => {
        let which = if all == Some(true) { Which::All } else { Which::Only };
        change.replace(path, Verb::Edit, [Replacement::new(old, new).of(which)])
    };
    /// Applies a unified diff of one file.
    Patch { diff: Content } => change.patch(path, diff);
    /// Replaces a file by its formatted content.
    Format { content: Content } => change.format(path, content);
    /// Names a file that the caller will change without saying how. It can be prepared, not applied.
    Declare { verb: View<Verb> } => change.declare(path, verb.0);
    /// Creates a folder.
    Mkdir {} => change.mkdir(path);
    /// Moves a file, a link or a folder. Nothing may be at `to`.
    Move { to: PathText } => change.rename(path, to);
    /// Removes a file, a link or an empty folder.
    Delete {} => change.delete(path);
    /// Removes a folder with all that it holds.
    DeleteTree {} => change.delete_tree(path);
    /// Moves to the desktop's trash.
    Trash {} => change.trash(path);
    /// Brings back what was last trashed from the path.
    Restore {} => change.restore(path);
    /// Creates a link whose text is `target`.
    Symlink { target: PathText } => change.symlink(path, target);
    /// Sets permission bits.
    Chmod { mode: u32 } => change.chmod(path, mode);
}

/// Nothing, or a file with this content.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Expectation {
    Absent,
    Content(Content),
}

fn qualified(
    mut change: Change,
    expect: Option<Expectation>,
    by_formatter: Option<bool>,
    artifact: Option<String>,
) -> Change {
    change = match expect {
        Some(Expectation::Absent) => change.expecting(Expected::Absent),
        Some(Expectation::Content(content)) => change.expecting(Expected::content(Vec::from(content))),
        None => change,
    };
    if by_formatter == Some(true) {
        change = change.by_formatter();
    }
    if let Some(link) = artifact {
        change = change.artifact(&link);
    }
    change
}

/// A call of a tool whose effects on files are not declared.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Call")]
pub struct WireCall {
    /// The call's id, by which it is closed.
    key: String,
    tool: String,
    /// Only a short summary, without secrets, is stored.
    command: String,
    /// The folder that it runs in, if that is not the session's.
    folder: Option<PathText>,
}

impl From<WireCall> for Call {
    fn from(WireCall { key, tool, command, folder }: WireCall) -> Self {
        folder.into_iter().fold(Self::new(&tool, &command).key(key), Self::folder)
    }
}

/// The right to do one operation, with who presents it. Keep it out of browsers and transcripts.
// Clients send it back whole, so members that another release has added are ignored.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Context")]
pub struct WireContext {
    pub token: String,
    pub panel: String,
    pub session: String,
    pub route: String,
}

impl From<WireContext> for Context {
    fn from(WireContext { token, panel, session, route }: WireContext) -> Self {
        Self::presented(&token, panel, session, Route::named(route))
    }
}
