//! Table keys, encoded so that bytes sort as the values do.

use std::marker::PhantomData;
use whodid_events::{CanonicalPath, Digest, Key, Position, RootNo, SessionId, SessionNo};

/// A key, or part of one, that can be written.
pub trait Encode {
    /// Appends the order-preserving form.
    fn encode(&self, bytes: &mut Vec<u8>);

    /// The order-preserving form.
    fn encoded(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(96);
        self.encode(&mut bytes);
        bytes
    }
}

/// The key type of a table.
pub trait TableKey: Encode + Sized {
    /// Takes one value off the front of `bytes`.
    fn decode(bytes: &mut &[u8]) -> Option<Self>;
}

/// A key of type `K`, with any of its parts borrowed.
pub trait Like<K>: Encode {}

/// The first parts of a key of type `K`.
pub trait Prefix<K>: Encode {}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self, bytes: &mut Vec<u8>) {
        (**self).encode(bytes);
    }
}

macro_rules! parts {
    ($($type:ty: |$value:ident| $to_bytes:expr, $width:expr, |$bytes:ident| $from_bytes:expr;)+) => {$(
        impl Encode for $type {
            fn encode(&self, out: &mut Vec<u8>) {
                let $value = self;
                out.extend_from_slice(&$to_bytes[..]);
                if $width.is_none() {
                    out.push(0);
                }
            }
        }

        impl TableKey for $type {
            fn decode(input: &mut &[u8]) -> Option<Self> {
                let $bytes = take(input, $width)?;
                Some($from_bytes)
            }
        }

        impl Like<$type> for $type {}
        impl Like<$type> for &$type {}
    )+};
}

/// Text and paths have no fixed width. They hold no NUL, so one ends them.
const TEXT: Option<usize> = None;

parts! {
    u64: |n| n.to_be_bytes(), Some(8), |b| u64::from_be_bytes(b.try_into().ok()?);
    Position: |n| n.0.to_be_bytes(), Some(8), |b| Self(u64::from_be_bytes(b.try_into().ok()?));
    RootNo: |n| n.0.to_be_bytes(), Some(8), |b| Self(u64::from_be_bytes(b.try_into().ok()?));
    SessionNo: |n| n.0.to_be_bytes(), Some(8), |b| Self(u64::from_be_bytes(b.try_into().ok()?));
    Digest: |digest| digest.0, Some(32), |b| Self(b.try_into().ok()?);
    CanonicalPath: |path| path.as_bytes(), TEXT, |b| Self::from_bytes(b);
    String: |text| text.as_bytes(), TEXT, |b| str::from_utf8(b).ok()?.into();
    SessionId: |id| id.as_str().as_bytes(), TEXT, |b| str::from_utf8(b).ok()?.into();
    Key: |key| key.as_str().as_bytes(), TEXT, |b| str::from_utf8(b).ok()?.into();
    (): |_unit| [0u8; 0], Some(0), |_none| ();
}

fn take<'a>(input: &mut &'a [u8], width: Option<usize>) -> Option<&'a [u8]> {
    let part = input.split_off(..width.or_else(|| memchr::memchr(0, input))?)?;
    input.split_off(..usize::from(width.is_none()))?;
    Some(part)
}

macro_rules! tuples {
    ($(($($part:ident $like:ident $index:tt),+))+) => {$(
        impl<$($part: Encode),+> Encode for ($($part,)+) {
            fn encode(&self, bytes: &mut Vec<u8>) {
                $(self.$index.encode(bytes);)+
            }
        }

        impl<$($part: TableKey),+> TableKey for ($($part,)+) {
            fn decode(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($part::decode(bytes)?,)+))
            }
        }

        impl<$($part, $like: Like<$part>),+> Like<($($part,)+)> for ($($like,)+) {}
    )+};
}

tuples!((A X 0) (A X 0, B Y 1) (A X 0, B Y 1, C Z 2));

impl<A, B, X: Like<A>> Prefix<(A, B)> for (X,) {}
impl<A, B, C, X: Like<A>> Prefix<(A, B, C)> for (X,) {}
impl<A, B, C, X: Like<A>, Y: Like<B>> Prefix<(A, B, C)> for (X, Y) {}

/// The start of the text or path with which a key begins.
pub struct StartsWith<'a>(pub &'a [u8]);

impl Encode for StartsWith<'_> {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(self.0);
    }
}

impl<B> Prefix<(String, B)> for StartsWith<'_> {}
impl<B> Prefix<(CanonicalPath, B)> for StartsWith<'_> {}
impl<B> Prefix<(Key, B)> for StartsWith<'_> {}

/// A range of keys of type `K`.
pub struct Span<K> {
    pub(super) start: Vec<u8>,
    /// Exclusive; `None` for no end.
    pub(super) end: Option<Vec<u8>>,
    key: PhantomData<fn(K)>,
}

impl<K> Span<K> {
    /// Every key.
    pub fn all() -> Self {
        Self { start: Vec::new(), end: None, key: PhantomData }
    }

    /// The keys that begin with `prefix`.
    pub fn prefix(prefix: impl Prefix<K>) -> Self {
        let start = prefix.encoded();
        let end = start.iter().rposition(|&byte| byte < u8::MAX).map(|last| {
            let mut end = start[..=last].to_vec();
            end[last] += 1;
            end
        });
        Self { start, end, key: PhantomData }
    }

    /// Only `key` and the keys after it.
    pub fn from(self, key: impl Like<K>) -> Self {
        Self { start: key.encoded().max(self.start), ..self }
    }

    /// Only the keys after `key`.
    pub fn after(self, key: impl Like<K>) -> Self {
        let mut next = key.encoded();
        next.push(0);
        Self { start: next.max(self.start), ..self }
    }

    /// Only the keys before `key`.
    pub fn before(self, key: impl Like<K>) -> Self {
        Self { end: self.end.into_iter().chain([key.encoded()]).min(), ..self }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.end.as_ref().is_some_and(|end| *end <= self.start)
    }
}
