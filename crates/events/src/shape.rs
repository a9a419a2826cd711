//! The JSON of each display type, as data from which a schema is made.
//!
//! The macros that write a type's serializer also write its shape, so the two can't drift apart.

use crate::exposure::Field;

/// What a value's JSON looks like.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// `true` or `false`.
    Flag,
    /// An integer that is not negative.
    Count,
    /// Any integer.
    Integer,
    /// A string.
    Text,
    /// Any value.
    Any,
    /// This, or `null`.
    Maybe(&'static Shape),
    /// This, in a member that may be left out.
    Omitted(&'static Shape),
    /// An array.
    List(&'static Shape),
    /// One of a closed set of words.
    Words(Named<&'static str>),
    /// An object.
    Record(Named<Member>),
}

/// A type that was declared with a name.
#[derive(Debug, Clone, Copy)]
pub struct Named<T: 'static> {
    /// The type's name.
    pub name: &'static str,
    /// Its doc comment.
    pub about: &'static str,
    /// Its words or members, in order.
    pub parts: &'static [T],
}

/// One member of an object.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    /// The field's name.
    pub name: &'static str,
    /// Its doc comment.
    pub about: &'static str,
    /// The class that decides at which boundaries it is left out.
    pub field: Field,
    /// Its value.
    pub shape: Shape,
}

/// The text of a doc attribute, and nothing for any other.
#[doc(hidden)]
#[macro_export]
macro_rules! doc_text {
    (doc = $text:literal) => {
        $text
    };
    ($($other:tt)*) => {
        ""
    };
}
