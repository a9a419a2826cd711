//! Splits JSON without checking what is inside its values.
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

    /// What follows the parts so far.
    pub fn rest(&self) -> &'a str {
        self.0.trim_ascii_start()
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
    let mut at = start;
    loop {
        at += 1 + next_quote(&json[at + 1..])?;
        let backslashes = json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        if backslashes.is_multiple_of(2) {
            return Some(at + 1);
        }
    }
}

/// Most strings are keys and words, which end before a vector search has started up.
fn next_quote(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let Some((first, rest)) = text.split_first_chunk() else { return memchr::memchr(b'"', text) };
    // A quote becomes a zero, which is the lowest byte to get its top bit from the subtraction.
    let bytes = u128::from_le_bytes(*first) ^ (ONES * u128::from(b'"'));
    match bytes.wrapping_sub(ONES) & !bytes & (ONES << 7) {
        0 => memchr::memchr(b'"', rest).map(|at| first.len() + at),
        zeros => Some(zeros.trailing_zeros() as usize / 8),
    }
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
        let texts = ["", "\\", "\"", "\\\"", "\"\\\\", "]}", "[{,: ", "é\n", "#é#é#é#é#é#\"!\" and so on"]
            .map(Value::from);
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
