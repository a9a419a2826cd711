//! Names of sessions, events, receipts and requests.

use crate::exposure::{Boundary, Expose, Field, Rule};
use crate::text::Escaped;
use serde::{Deserialize, Serialize, Serializer};
use std::{fmt, str::FromStr};

/// An event's place in the store's one order. The first event is at 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(pub u64);

impl Position {
    /// The place before every event.
    pub const ZERO: Self = Self(0);
    /// A place after every event.
    pub const MAX: Self = Self(u64::MAX);

    /// The place before.
    pub const fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// The following place.
    pub const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A session within one store: the position of the event that started it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionNo(pub u64);

/// The stream of a root and its descendants: the position of the stream's first event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RootNo(pub u64);

impl RootNo {
    /// The session that owns the stream.
    pub const fn session(self) -> SessionNo {
        SessionNo(self.0)
    }
}

/// One resource in one event, written `position.index`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReceiptId {
    /// The event.
    pub position: Position,
    /// The resource's place in it.
    pub index: u32,
}

impl From<Position> for ReceiptId {
    /// The first resource of the event.
    fn from(position: Position) -> Self {
        Self { position, index: 0 }
    }
}

impl fmt::Display for ReceiptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.position, self.index)
    }
}

impl FromStr for ReceiptId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (position, index) = text.split_once('.').unwrap_or((text, "0"));
        Ok(Self { position: Position(position.parse()?), index: index.parse()? })
    }
}

impl Expose for ReceiptId {
    const FIELD: Field = Field::Fact;

    fn expose<S: Serializer>(&self, _: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The most bytes in an id that a host picks.
pub const MAX_ID_LEN: usize = 512;

macro_rules! text_ids {
    ($($(#[$meta:meta])* $name:ident,)+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Box<str>);

        impl $name {
            /// The text as the host gave it.
            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// Whether the text has 1 to [`MAX_ID_LEN`] bytes and no NUL.
            pub fn is_valid(&self) -> bool {
                (1..=MAX_ID_LEN).contains(&self.0.len()) && !self.0.contains('\0')
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl From<&$name> for $name {
            fn from(id: &$name) -> Self {
                id.clone()
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, text: &&str) -> bool {
                self.as_str() == *text
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Escaped(&self.0).fmt(f)
            }
        }
    )+};
}

text_ids! {
    /// The text by which a host names a session.
    SessionId,
    /// Names one request within a root, so that a retry is told from a new request.
    /// For an agent's tool call it is the call's id.
    Key,
    /// The client surface, such as a window or a connection, that asks for a change.
    Panel,
}

crate::plain_facts!(Position => (Count), Key);

impl SessionId {
    /// A stable stand-in that does not reveal the id.
    pub fn alias(&self) -> String {
        let hash = blake3::Hash::from(blake3::derive_key("whodid session alias", self.0.as_bytes()));
        format!("session-{}", &hash.to_hex()[..16])
    }
}

impl Expose for SessionId {
    const FIELD: Field = Field::SessionId;

    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        match Self::FIELD.rule(boundary) {
            Rule::Allow => serializer.serialize_str(&self.0),
            Rule::Redact | Rule::Deny => serializer.serialize_str(&self.alias()),
        }
    }
}
