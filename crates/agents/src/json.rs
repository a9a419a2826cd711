//! JSON that is decoded only where it is asked for.
//!
//! Clients add fields and change their types between releases, and most of a payload is text that
//! nobody needs. A field that is missing or has another type reads as absent.

mod parts;

use parts::Parts;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use whodid::Time;

/// Longer text is not decoded, which would hold three copies of it in memory.
const MAX_TEXT: usize = 8 << 20;

/// The fields of an object, still encoded. Each has been checked to be valid JSON.
#[derive(Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
    }

    /// The fields that come before the place at which `text` is damaged or cut short.
    pub fn parse_start(text: &'a str) -> Self {
        let mut start = Self::default();
        let _ = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'))
            .deserialize_map(&mut start);
        start
    }

    /// Splits a value that has been checked, if it is an object.
    fn within(raw: &'a str) -> Option<Self> {
        let (mut parts, mut fields) = (Parts::of(raw, '{')?, Vec::with_capacity(8));
        while let Some((key, value)) = parts.next().zip(parts.next()) {
            fields.push((unquote(key)?, value));
        }
        Some(Self(fields))
    }

    /// A field as it is written.
    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| *value)
    }

    pub fn get<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?).ok()
    }

    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        unquote(self.raw(name).filter(|raw| raw.len() <= MAX_TEXT)?)
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.text(name).map(Cow::into_owned)
    }

    /// A string that is not empty, such as an id or a path.
    pub fn name(&self, name: &str) -> Option<String> {
        self.string(name).filter(|text| !text.is_empty())
    }

    pub fn is(&self, name: &str, word: &str) -> bool {
        self.text(name).is_some_and(|text| text == word)
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.raw(name) == Some("true")
    }

    pub fn has(&self, name: &str) -> bool {
        self.raw(name).is_some_and(|raw| raw != "null")
    }

    /// An RFC 3339 time, or milliseconds since the epoch.
    pub fn time(&self, name: &str) -> Option<Time> {
        match self.text(name) {
            Some(text) => text.parse::<jiff::Timestamp>().ok().map(Time::from),
            None => self.get(name).map(Time),
        }
    }

    pub fn object(&self, name: &str) -> Self {
        self.raw(name).and_then(Self::within).unwrap_or_default()
    }

    /// The objects in an array.
    pub fn objects(&self, name: &str) -> Vec<Self> {
        self.each_item(name).filter_map(Self::within).collect()
    }

    /// The items of an array, as they are written.
    pub fn items(&self, name: &str) -> Vec<String> {
        self.each_item(name).map(Into::into).collect()
    }

    fn each_item(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.raw(name).and_then(|raw| Parts::of(raw, '[')).into_iter().flatten()
    }

    /// The fields that are objects.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Self)> {
        self.0.iter().filter_map(|(key, value)| Some((&**key, Self::within(value)?)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| &**key)
    }
}

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let mut object = Self(Vec::with_capacity(16));
        deserializer.deserialize_map(&mut object)?;
        Ok(object)
    }
}

impl<'a> Visitor<'a> for &mut Object<'a> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(())
    }
}

/// The text of a value that has been checked, if it is a string.
fn unquote(raw: &str) -> Option<Cow<'_, str>> {
    let inside = raw.strip_prefix('"')?.strip_suffix('"')?;
    match memchr::memchr(b'\\', inside.as_bytes()) {
        Some(_) => serde_json::from_str::<Text>(raw).ok().map(|text| text.0),
        None => Some(inside.into()),
    }
}

/// A string that may hold half of a surrogate pair, as JavaScript leaves when it cuts text short.
struct Text<'a>(Cow<'a, str>);

impl<'a> Deserialize<'a> for Text<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl<'a> Visitor<'a> for Bytes {
            type Value = Text<'a>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Text<'a>, E> {
                Ok(Text(decode(bytes)))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'a>, E> {
                Ok(Text(decode(bytes).into_owned().into()))
            }
        }

        deserializer.deserialize_bytes(Bytes)
    }
}

/// Bytes as text, with a replacement character for what is not UTF-8.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
