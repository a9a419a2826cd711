//! Splits JSON that is known to be valid.
//!
//! A parser would check every byte of a long string again at each level of nesting. This only
//! searches for the string's end.

/// The items of an array, or the keys and values of an object in turn, as they are written.
pub(super) struct Parts<'a>(&'a str);

impl<'a> Parts<'a> {
    /// The parts of `value`, if it begins with `bracket`.
    pub fn of(value: &'a str, bracket: char) -> Option<Self> {
        value.strip_prefix(bracket).map(Self)
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let is_between = |byte: u8| matches!(byte, b',' | b':') || byte.is_ascii_whitespace();
        let rest = &self.0[self.0.bytes().position(|byte| !is_between(byte))?..];
        let length = match rest.as_bytes()[0] {
            b']' | b'}' => return None,
            b'"' => string_end(rest.as_bytes(), 0)?,
            b'[' | b'{' => nest_end(rest.as_bytes())?,
            _ => rest.bytes().position(|byte| is_between(byte) || matches!(byte, b']' | b'}'))?,
        };
        self.0 = &rest[length..];
        Some(&rest[..length])
    }
}

/// The end of the string that opens at `start`. A quote is escaped by an odd number of backslashes.
fn string_end(json: &[u8], start: usize) -> Option<usize> {
    let inside = &json[start + 1..];
    let backslashes = |at: usize| inside[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
    memchr::memchr_iter(b'"', inside).find(|&at| backslashes(at).is_multiple_of(2)).map(|at| start + at + 2)
}

/// The end of the array or object with which `json` begins.
fn nest_end(json: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (1, 1_usize);
    while depth > 0 {
        (at, depth) = match json.get(at)? {
            b'"' => (string_end(json, at)?, depth),
            b'[' | b'{' => (at + 1, depth + 1),
            b']' | b'}' => (at + 1, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::Parts;
    use serde_json::{Value, json, value::RawValue};

    #[test]
    fn parts_are_those_that_a_parser_finds() {
        let texts = ["", "\\", "\"", "\\\"", "\"\\\\", "]}", "[{,: ", "é\n"].map(Value::from);
        let others = [json!(null), json!(true), json!(-1.5), json!([]), json!({})];
        let leaves = [&texts[..], &others].concat();
        for (a, b) in leaves.iter().flat_map(|a| leaves.iter().map(move |b| (a, b))) {
            let array = json!([a, { a.to_string(): [b, [a]], "z": b }, b]);
            for text in [format!("{array}"), format!("{array:#}").replace('\n', "\t\r\n")] {
                let items: Vec<&RawValue> = serde_json::from_str(&text).unwrap();
                let parts = Vec::from_iter(Parts::of(&text, '[').unwrap());
                assert_eq!(parts, Vec::from_iter(items.iter().map(|item| item.get())));
                let fields =
                    Parts::of(parts[1], '{').unwrap().map(|part| serde_json::from_str(part).unwrap());
                let fields: Vec<Value> = fields.collect();
                let pairs = fields.chunks(2).map(|pair| (pair[0].as_str().unwrap(), pair[1].clone()));
                assert_eq!(Value::from_iter(pairs), array[1]);
            }
        }
    }
}
