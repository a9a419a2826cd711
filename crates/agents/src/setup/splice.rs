//! Adds an item to a JSON file with comments, and removes it again, changing no other byte.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Range;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions};

/// A line, and what is wrong there.
pub(super) type Fault = (usize, String);

/// A parsed file.
pub(super) struct Document<'a> {
    mark: &'a str,
    text: &'a str,
    tokens: Vec<TokenAndRange<'a>>,
    comments: Vec<TokenAndRange<'a>>,
    pub value: Option<Value<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(whole: &'a str) -> Result<Self, Fault> {
        let text = whole.trim_start_matches('\u{feff}');
        let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(text, &collect, &options)
            .map_err(|error| (error.line_display(), error.kind().to_string()))?;
        let mark = &whole[..whole.len() - text.len()];
        let is_comment =
            |found: &TokenAndRange| matches!(found.token, Token::CommentLine(_) | Token::CommentBlock(_));
        let (comments, tokens) = parsed.tokens.into_iter().flatten().partition(is_comment);
        Ok(Self { mark, text, tokens, comments, value: parsed.value })
    }

    pub fn fault(&self, at: Range, cause: &str) -> Fault {
        (1 + self.text[..at.start].matches('\n').count(), cause.into())
    }

    /// The text, with `item` after the `last` one of an object or an array. Codex knows approved
    /// hooks by their place, so nothing may go before them.
    pub fn append(&self, container: Range, last: Option<Range>, item: &str) -> String {
        let inside = &self.text[..container.end - 1];
        let (end, newline) =
            (inside.trim_end().len(), if self.text.contains("\r\n") { "\r\n" } else { "\n" });
        // A line comment runs on over the spaces that follow it.
        let end = inside[end..].find(['\r', '\n']).map_or(end, |spaces| end + spaces);
        let indent =
            last.map_or_else(|| format!("{}  ", self.indent(container)), |last| self.indent(last).into());
        let item: String = item.lines().flat_map(|line| [newline, &indent, line]).collect();
        match last {
            Some(last) if self.comma_after(last).is_none() => {
                self.edited([(last.end, last.end, ","), (end, end, &item)])
            }
            Some(_) => self.edited([(end, end, &item), (end, end, ",")]),
            None => self.edited([(end, end, &item)]),
        }
    }

    /// The text without an item: the reverse of [`append`](Self::append).
    pub fn remove(&self, item: Range) -> String {
        let before = &self.text[..item.start];
        let blank = before.trim_end().len();
        let line = before[blank..].find(['\r', '\n']).map_or(item.start, |spaces| blank + spaces);
        // What follows on the same line must not end up in the line comment above.
        let is_followed =
            !self.text[item.end..].trim_start_matches([',', ' ', '\t']).starts_with(['\r', '\n']);
        let is_below_comment = self.comments.iter().any(|comment| {
            matches!(comment.token, Token::CommentLine(_))
                && (comment.range.start..=comment.range.end).contains(&blank)
        });
        let start = if is_followed && is_below_comment { item.start } else { line };
        let previous = self.tokens.iter().rfind(|token| token.range.end <= item.start);
        match (self.comma_after(item), previous.filter(|token| token.token == Token::Comma)) {
            (Some(comma), _) => self.edited([(start, item.end, ""), (comma.start, comma.end, "")]),
            (None, Some(comma)) => {
                self.edited([(comma.range.start, comma.range.end, ""), (start, item.end, "")])
            }
            (None, None) => self.edited([(start, item.end, "")]),
        }
    }

    pub fn replace(&self, old: Range, new: &str) -> String {
        self.edited([(old.start, old.end, new)])
    }

    fn comma_after(&self, item: Range) -> Option<Range> {
        let next = self.tokens.iter().find(|token| token.range.start >= item.end)?;
        (next.token == Token::Comma).then_some(next.range)
    }

    fn indent(&self, at: Range) -> &str {
        let line = self.text[..at.start].rsplit('\n').next().unwrap_or_default();
        &line[..line.len() - line.trim_start().len()]
    }

    /// Each edit puts text in place of the bytes from a start to an end. They come in order.
    fn edited<const N: usize>(&self, edits: [(usize, usize, &str); N]) -> String {
        let (mut text, mut done) = (self.mark.to_owned(), 0);
        for (start, end, new) in edits {
            text.extend([&self.text[done..start], new]);
            done = end;
        }
        text + &self.text[done..]
    }
}
