//! The stored form of an event: kind, version, length, then that many postcard bytes.
//!
//! The bytes hold the session, the time and the event's own fields. The position and the root are
//! stored once for each run of frames, by the log.

use crate::{Event, Position, Record, RootNo, SessionNo, Time};
use serde::{Deserialize, Serialize};

/// Bytes are not a readable event.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// A later release wrote the event.
    #[error("event kind {kind}, version {version}, is from a newer release")]
    Newer {
        /// The event's kind.
        kind: u8,
        /// The event's version.
        version: u8,
    },
    /// The bytes are damaged.
    #[error("an event is malformed")]
    Malformed,
}

impl From<postcard::Error> for DecodeError {
    fn from(_: postcard::Error) -> Self {
        Self::Malformed
    }
}

/// One event, still encoded.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Frame<'a> {
    /// Which event it is.
    pub kind: u8,
    /// Which form of that event.
    pub version: u8,
    /// The session, the time and the event's fields.
    #[serde(with = "serde_bytes", borrow)]
    pub bytes: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes the first frame off `frames`.
    pub fn take(frames: &mut &'a [u8]) -> Result<Self, DecodeError> {
        let (frame, rest) = postcard::take_from_bytes(frames)?;
        *frames = rest;
        Ok(frame)
    }

    /// Decodes the event, upcasting an earlier version.
    pub fn decode(&self, position: Position, root: RootNo) -> Result<Record, DecodeError> {
        let ((session, time), fields) = postcard::take_from_bytes(self.bytes)?;
        let event = Event::decode(self.kind, self.version, fields)?;
        Ok(Record { position, root, session, time, size: self.bytes.len() as u32, event })
    }
}

/// Appends the frame of an event to `frames`, and returns its [`Record::size`].
pub fn encode(session: SessionNo, time: Time, event: &Event, frames: &mut Vec<u8>) -> u32 {
    // The event is encoded in place, after room for the lead that most events have.
    const LEAD: usize = 4;
    let start = frames.len();
    frames.extend_from_slice(&[0; LEAD]);
    append(&(session, time), frames);
    let (kind, version) = event.encode(frames);
    let size = frames.len() - start - LEAD;
    let mut room = [0; 16];
    let lead = postcard::to_slice(&(kind, version, size), &mut room).expect("a lead has at most 12 bytes");
    frames.splice(start..start + LEAD, lead.iter().copied());
    size as u32
}

/// Appends the postcard form of `value` to `bytes`.
pub fn append<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) {
    postcard::to_io(value, bytes).expect("stored types have a postcard form, and a vector grows");
}

/// Decodes postcard bytes, none of which may be left over.
pub fn exactly<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    match postcard::take_from_bytes(bytes)? {
        (value, []) => Ok(value),
        _ => Err(DecodeError::Malformed),
    }
}

/// Declares [`Event`] and its codec from a list of `Type = kind`.
///
/// A kind's version is 1 plus the number of its earlier forms. Those follow as `after [V1, V2]`,
/// oldest first, and each converts to the current type with `Into`.
macro_rules! events {
    ($($(#[$meta:meta])* $name:ident = $kind:literal $(after [$($earlier:ty),+])?,)+) => {
        /// Something that happened.
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum Event {
            $($(#[$meta])* $name($name),)+
        }

        $(impl From<$name> for Event {
            fn from(event: $name) -> Self {
                Self::$name(event)
            }
        })+

        impl Event {
            /// The name of every kind.
            pub const NAMES: &[&str] = &[$(stringify!($name)),+];

            /// The name of this event's kind.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)+
                }
            }

            pub(crate) fn encode(&self, bytes: &mut Vec<u8>) -> (u8, u8) {
                match self {
                    $(Self::$name(event) => {
                        $crate::frame::append(event, bytes);
                        ($kind, [stringify!($name) $($(, stringify!($earlier))+)?].len() as u8)
                    })+
                }
            }

            pub(crate) fn decode(
                kind: u8,
                version: u8,
                bytes: &[u8],
            ) -> Result<Self, $crate::frame::DecodeError> {
                use $crate::frame::{DecodeError, exactly};
                let forms: &[fn(&[u8]) -> Result<Self, DecodeError>] = match kind {
                    $($kind => &[
                        $($(|bytes| Ok(Self::$name(exactly::<$earlier>(bytes)?.into())),)+)?
                        |bytes| exactly(bytes).map(Self::$name),
                    ],)+
                    _ => &[],
                };
                let form = forms.get(usize::from(version).wrapping_sub(1));
                form.ok_or(DecodeError::Newer { kind, version })?(bytes)
            }
        }
    };
}
pub(crate) use events;

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    /// The release that wrote version 1.
    mod old {
        #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub struct Renamed {
            pub name: String,
        }

        crate::frame::events! { Renamed = 1, }
    }

    #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Renamed {
        by_user: bool,
        name: String,
    }

    impl From<old::Renamed> for Renamed {
        fn from(old: old::Renamed) -> Self {
            Self { by_user: false, name: old.name }
        }
    }

    events! { Renamed = 1 after [old::Renamed], }

    #[test]
    fn an_earlier_version_is_upcast_and_a_later_one_is_refused() {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        let old = old::Event::from(old::Renamed { name: "name".into() });
        let new = Event::from(Renamed { by_user: false, name: "name".into() });
        assert_eq!((old.encode(&mut first), new.encode(&mut second)), ((1, 1), (1, 2)));
        assert_eq!((old::Event::NAMES, old.name()), (Event::NAMES, new.name()));

        assert_eq!(Event::decode(1, 1, &first), Ok(new.clone()));
        assert_eq!(Event::decode(1, 2, &second), Ok(new));
        assert_eq!(old::Event::decode(1, 2, &second), Err(super::DecodeError::Newer { kind: 1, version: 2 }));
    }
}
