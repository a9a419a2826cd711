//! What may cross which boundary.
//!
//! [`Field::rule`] is the one matrix. A display type is declared with [`exposed!`](crate::exposed),
//! which accepts only fields that implement [`Expose`]. `String` and the host-only types do not, so
//! a field without an entry in the matrix fails the build.

use serde::{Serialize, Serializer};

/// A place where data leaves the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    /// Lists and summaries.
    View,
    /// Diffs, for an authenticated reader.
    Detail,
    /// Records for the user's own analysis.
    Export,
    /// Records for other people.
    Share,
    /// Error messages, which may end up in an agent's transcript.
    Error,
    /// Logs and telemetry.
    Log,
}

impl Boundary {
    /// Every boundary, from the most trusted to the least.
    pub const ALL: [Self; 6] = [Self::View, Self::Detail, Self::Export, Self::Share, Self::Error, Self::Log];
}

/// What happens to a field at a boundary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Shown as it is.
    Allow,
    /// Replaced by a stand-in.
    Redact,
    /// Left out.
    Deny,
}

/// A class of data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// Ids, times, verbs, outcomes, origins, assessments, counts and commit hashes.
    Fact,
    /// The id that a host gave to a session.
    SessionId,
    /// A logical path in the workspace.
    Path,
    /// A logical path outside the workspace, or a sensitive one.
    PrivatePath,
    /// A title, a command summary, a commit subject or an audit's paths.
    Summary,
    /// Patch text.
    Patch,
    /// Canonical paths, digests, baselines, and whether and why content was withheld.
    HostOnly,
}

impl Field {
    /// Every class, from the least private to the most.
    pub const ALL: [Self; 7] = [
        Self::Fact,
        Self::SessionId,
        Self::Path,
        Self::PrivatePath,
        Self::Summary,
        Self::Patch,
        Self::HostOnly,
    ];

    /// What the class holds, in the words of the manual.
    pub const fn describe(self) -> &'static str {
        match self {
            Self::Fact => "ids, times, verbs, outcomes, origins, assessments, counts, commit hash",
            Self::SessionId => "session id",
            Self::Path => "logical path in the workspace",
            Self::PrivatePath => "logical path outside it, or sensitive",
            Self::Summary => "title, command summary, commit subject, an audit's paths",
            Self::Patch => "patch text",
            Self::HostOnly => "canonical path, digest, baseline, whether and why content was withheld",
        }
    }

    /// Looks this class up in the exposure matrix.
    pub const fn rule(self, boundary: Boundary) -> Rule {
        use Rule::{Allow, Deny, Redact};
        // The columns are in the order of `Boundary::ALL`.
        let row = match self {
            Self::Fact => [Allow, Allow, Allow, Allow, Allow, Allow],
            Self::SessionId => [Allow, Allow, Allow, Redact, Allow, Redact],
            Self::Path => [Allow, Allow, Allow, Allow, Allow, Deny],
            Self::PrivatePath => [Allow, Allow, Redact, Redact, Redact, Deny],
            Self::Summary => [Allow, Allow, Deny, Deny, Deny, Deny],
            Self::Patch => [Deny, Allow, Deny, Deny, Deny, Deny],
            Self::HostOnly => [Deny, Deny, Deny, Deny, Deny, Deny],
        };
        row[boundary as usize]
    }
}

/// The stand-in for redacted text.
pub const REDACTED: &str = "[redacted]";

/// A value with an entry in the exposure matrix.
pub trait Expose {
    /// The class that decides whether a field of this type is left out.
    const FIELD: Field;

    /// What [`expose`](Self::expose) writes. A type that writes anything but a string says so with
    /// [`shaped!`](crate::shaped).
    #[cfg(feature = "shapes")]
    const SHAPE: crate::shape::Shape = crate::shape::Shape::Text;

    /// Writes as much of the value as `boundary` allows.
    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error>;

    /// Whether a display type leaves this field out at every boundary.
    fn is_omitted(&self) -> bool {
        false
    }

    /// The value as it may be serialized at `boundary`.
    fn at(&self, boundary: Boundary) -> At<'_, Self> {
        At(self, boundary)
    }
}

/// A value seen from one boundary. See [`Expose::at`].
pub struct At<'a, T: ?Sized>(&'a T, Boundary);

impl<T: Expose + ?Sized> At<'_, T> {
    /// Whether the matrix leaves this value out.
    pub fn is_denied(&self) -> bool {
        T::FIELD.rule(self.1) == Rule::Deny
    }
}

impl<T: Expose + ?Sized> Serialize for At<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_denied() { serializer.serialize_none() } else { self.0.expose(self.1, serializer) }
    }
}

impl<T: Expose> Expose for Option<T> {
    const FIELD: Field = T::FIELD;
    crate::shaped!(Maybe(&T::SHAPE));

    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(|value| value.at(boundary)).serialize(serializer)
    }
}

/// An optional field that is left out where it is `None`, for formats that allow no `null`.
#[derive(Debug, Clone, PartialEq)]
pub struct Omitted<T>(pub Option<T>);

impl<T: Expose> Expose for Omitted<T> {
    const FIELD: Field = T::FIELD;
    crate::shaped!(Omitted(&T::SHAPE));

    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.expose(boundary, serializer)
    }

    fn is_omitted(&self) -> bool {
        self.0.is_none()
    }
}

impl<T: Expose> Expose for Vec<T> {
    const FIELD: Field = T::FIELD;
    crate::shaped!(List(&T::SHAPE));

    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|value| value.at(boundary)))
    }
}

/// Gives an [`Expose`] impl its shape. Without the `shapes` feature it is nothing.
#[cfg(feature = "shapes")]
#[macro_export]
macro_rules! shaped {
    ($($shape:tt)+) => {
        const SHAPE: $crate::shape::Shape = $crate::shape::Shape::$($shape)+;
    };
}

/// Gives an [`Expose`] impl its shape. Without the `shapes` feature it is nothing.
#[cfg(not(feature = "shapes"))]
#[macro_export]
macro_rules! shaped {
    ($($shape:tt)+) => {};
}

/// Enters types in the matrix as [`Field::Fact`], shown by their own `Serialize`. One that is not
/// shown as a string is followed by its shape, as in `bool => (Flag)`.
#[macro_export]
macro_rules! plain_facts {
    ($($name:ty $(=> ($($shape:tt)+))?),+) => {$(
        impl $crate::exposure::Expose for $name {
            const FIELD: $crate::exposure::Field = $crate::exposure::Field::Fact;
            $($crate::shaped!($($shape)+);)?

            fn expose<S: $crate::serde::Serializer>(
                &self,
                _: $crate::exposure::Boundary,
                serializer: S,
            ) -> ::std::result::Result<S::Ok, S::Error> {
                $crate::serde::Serialize::serialize(self, serializer)
            }
        }
    )+};
}

// A `&'static str` is the program's own wording, never a user's text.
plain_facts!(bool => (Flag), i32 => (Integer), u32 => (Count), u64 => (Count), &'static str);

/// Declares a display type, whose serializer follows the exposure matrix.
///
/// Its `Serialize` is the [`Boundary::View`] form; [`Expose::at`] gives the others.
///
/// ```compile_fail
/// whodid_events::exposed! {
///     pub struct Leak {
///         pub unclassified: String,
///     }
/// }
/// ```
#[macro_export]
macro_rules! exposed {
    ($($(#[$($meta:tt)+])* $vis:vis struct $name:ident {
        $($(#[$($field_meta:tt)+])* pub $field:ident: $type:ty,)+
    })+) => {$(
        $(#[$($meta)+])*
        #[derive(Debug, Clone, PartialEq)]
        $vis struct $name {
            $($(#[$($field_meta)+])* pub $field: $type,)+
        }

        impl $crate::exposure::Expose for $name {
            const FIELD: $crate::exposure::Field = $crate::exposure::Field::Fact;
            $crate::shaped!(Record($crate::shape::Named {
                name: stringify!($name),
                about: concat!($($crate::doc_text!($($meta)+)),*),
                parts: &[$($crate::shape::Member {
                    name: stringify!($field),
                    about: concat!($($crate::doc_text!($($field_meta)+)),*),
                    field: <$type as $crate::exposure::Expose>::FIELD,
                    shape: <$type as $crate::exposure::Expose>::SHAPE,
                }),+],
            }));

            fn expose<S: $crate::serde::Serializer>(
                &self,
                boundary: $crate::exposure::Boundary,
                serializer: S,
            ) -> ::std::result::Result<S::Ok, S::Error> {
                use $crate::serde::ser::SerializeMap as _;
                let mut map = serializer.serialize_map(None)?;
                $(
                    let field = $crate::exposure::Expose::at(&self.$field, boundary);
                    if !(field.is_denied() || $crate::exposure::Expose::is_omitted(&self.$field)) {
                        map.serialize_entry(stringify!($field).trim_start_matches("r#"), &field)?;
                    }
                )+
                map.end()
            }
        }

        impl $crate::serde::Serialize for $name {
            fn serialize<S: $crate::serde::Serializer>(
                &self,
                serializer: S,
            ) -> ::std::result::Result<S::Ok, S::Error> {
                $crate::exposure::Expose::expose(self, $crate::exposure::Boundary::View, serializer)
            }
        }
    )+};
}

/// Fails for JSON and every other readable format. The log's own encoding passes.
pub(crate) fn host_only<S: Serializer>(serializer: &S) -> Result<(), S::Error> {
    if serializer.is_human_readable() {
        return Err(serde::ser::Error::custom("a host-only value has no readable form"));
    }
    Ok(())
}

/// Gives a newtype over bytes a redacting `Debug`, and a stored form only.
macro_rules! host_only_bytes {
    ($($name:ident),+) => {$(
        impl ::serde::Serialize for $name {
            fn serialize<S: ::serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $crate::exposure::host_only(&serializer)?;
                serializer.serialize_bytes(&self.0[..])
            }
        }

        impl<'de> ::serde::Deserialize<'de> for $name {
            fn deserialize<D: ::serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                ::serde_bytes::deserialize(deserializer).map(Self)
            }
        }

        impl ::std::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, "{}({})", stringify!($name), $crate::exposure::REDACTED)
            }
        }
    )+};
}
pub(crate) use host_only_bytes;
