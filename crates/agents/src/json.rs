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

/// The fields of an object, still encoded.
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

    /// Finds the fields of an object whose strings and brackets all close. That tells a whole record
    /// from a torn one, several times faster than [`parse`](Self::parse). A value is checked only if
    /// it is decoded.
    pub fn split(text: &'a str) -> Option<Self> {
        let mut parts = Parts::of(text.trim_start_matches('\u{feff}').trim_ascii(), '{')?;
        let mut fields = Vec::with_capacity(16);
        while let Some(key) = parts.next() {
            fields.push((unquote(key)?, parts.next()?));
        }
        (parts.rest() == "}").then_some(Self(fields))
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

    /// Whether a string begins with `words`, which JSON has no need to escape. It is not decoded.
    pub fn starts_with(&self, name: &str, words: &str) -> bool {
        self.raw(name).and_then(|raw| raw.strip_prefix('"')).is_some_and(|text| text.starts_with(words))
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
        self.raw(name).and_then(Self::split).unwrap_or_default()
    }

    /// The objects in an array.
    pub fn objects(&self, name: &str) -> Vec<Self> {
        self.items(name).filter_map(Self::split).collect()
    }

    /// The items of an array, as they are written.
    pub fn items(&self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.raw(name).and_then(|raw| Parts::of(raw, '[')).into_iter().flatten()
    }

    /// The fields that are objects.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Self)> {
        self.0.iter().filter_map(|(key, value)| Some((&**key, Self::split(value)?)))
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

/// The text of a value, if it is a string.
fn unquote(raw: &str) -> Option<Cow<'_, str>> {
    let inside = raw.strip_prefix('"')?.strip_suffix('"')?;
    match inside.as_bytes().contains(&b'\\') {
        true => serde_json::from_str::<Text>(raw).ok().map(|text| text.0),
        false => Some(inside.into()),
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

#[cfg(test)]
mod tests {
    use super::Object;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    fn records() -> impl Strategy<Value = String> {
        let text = || prop::collection::vec(prop::sample::select(b"\"\\{}[],: a#\n".to_vec()), 0..40);
        let text = move || text().prop_map(|bytes| String::from_utf8_lossy(&bytes).replace('a', "é"));
        let leaf = prop_oneof![text().prop_map(Value::from), any::<Option<i8>>().prop_map(Value::from)];
        let object = move |value| prop::collection::vec((text(), value), 0..4).prop_map(Value::from_iter);
        let value = leaf.prop_recursive(3, 16, 4, move |inner| {
            prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), object(inner)]
        });
        (object(value.boxed()), any::<bool>()).prop_map(|(record, is_spaced)| {
            if is_spaced { format!("{record:#}") } else { record.to_string() }
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_split_finds_what_a_parser_does_and_refuses_a_torn_record(record in records()) {
            prop_assert_eq!(Object::split(&record).map(|split| split.0), Some(Object::parse(&record)?.0));
            for (end, _) in record.char_indices() {
                prop_assert!(Object::split(&record[..end]).is_none());
            }
        }
    }
}
