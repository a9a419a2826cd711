//! Finds the Git commands in a shell script, and the folder in which each runs.
//!
//! This is a hint. It does not know which branches run, and knows a variable only if the script
//! gives it one value.

use foldhash::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tree_sitter::{Node, Parser};

/// A longer command is not parsed, so that a hook stays quick. Its output can still announce a commit.
const MAX_BYTES: usize = 256 << 10;
/// Bounds the nesting of syntax, scripts in scripts, and aliases of aliases.
const MAX_DEPTH: u32 = 128;
/// Bounds the work that functions and aliases can multiply.
const MAX_PARSES: u32 = 32;
/// Bounds what a subshell copies, and the text that variables can multiply.
const MAX_VARIABLES: usize = 64;
const MAX_VALUE: usize = 1024;

const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];
/// Programs that run the command which follows their own arguments.
const WRAPPERS: [&str; 10] =
    ["env", "sudo", "command", "exec", "time", "nohup", "nice", "timeout", "flock", "xargs"];

/// A word after quote removal; `None` if only running the script would tell.
pub type Word = Option<String>;

/// The state of a shell.
#[derive(Clone)]
pub struct Shell {
    /// Its current folder, if that is known.
    pub folder: Option<PathBuf>,
    /// Whether the commands at this point may run more than once.
    pub repeats: bool,
    depth: u32,
    functions: Rc<Vec<(String, String)>>,
    variables: Rc<HashMap<String, Word>>,
}

/// What a walk does with each `git` command.
pub trait OnGit: Sized {
    fn git(walk: &mut Walk<Self>, shell: Shell, arguments: &[Word]);

    /// From here on, the script's exit status is not that of an earlier command.
    fn new_status(&mut self);
}

/// One pass over a script.
pub struct Walk<'a, T> {
    pub visitor: T,
    home: Option<&'a Path>,
    parses: u32,
}

impl Shell {
    pub fn new(folder: &Path) -> Self {
        let (functions, variables) = Default::default();
        Self { folder: Some(folder.into()), repeats: false, depth: 0, functions, variables }
    }

    /// Of two values, only running the script would tell which holds.
    fn assign(&mut self, name: &str, value: Word) {
        let is_first = !self.variables.contains_key(name);
        if !is_first || self.variables.len() < MAX_VARIABLES {
            let value = value.filter(|value| is_first && value.len() <= MAX_VALUE);
            Rc::make_mut(&mut self.variables).insert(name.into(), value);
        }
    }

    /// Moves to `folder`, which may be relative.
    pub fn enter(&mut self, folder: Option<&str>) {
        let from = |folder: &str| self.folder.clone().or(folder.starts_with('/').then(PathBuf::new));
        self.folder = folder.and_then(|folder| Some(from(folder)?.join(folder)));
    }
}

impl<'a, T: OnGit> Walk<'a, T> {
    pub fn new(visitor: T, home: Option<&'a Path>) -> Self {
        Self { visitor, home, parses: 0 }
    }

    pub fn script(&mut self, shell: &mut Shell, script: &str) {
        self.parses += 1;
        if script.len() > MAX_BYTES || self.parses > MAX_PARSES {
            return;
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the parser");
        let script = script.trim_start_matches('\u{feff}');
        if let Some(tree) = parser.parse(script, None) {
            self.node(shell, tree.root_node(), script);
        }
    }

    fn node(&mut self, shell: &mut Shell, node: Node, source: &str) {
        if shell.depth >= MAX_DEPTH {
            return;
        }
        shell.depth += 1;
        match node.kind() {
            "function_definition" => {
                let [name, body] = ["name", "body"].map(|field| node.child_by_field_name(field));
                let function =
                    name.zip(body).map(|(name, body)| (text(name, source).into(), text(body, source).into()));
                Rc::make_mut(&mut shell.functions).extend(function);
            }
            "subshell" | "command_substitution" | "process_substitution" => {
                self.children(&mut shell.clone(), node, source);
            }
            "for_statement" | "c_style_for_statement" | "while_statement" => {
                if let Some(name) = node.child_by_field_name("variable") {
                    shell.assign(text(name, source), None);
                }
                let repeats = std::mem::replace(&mut shell.repeats, true);
                self.children(shell, node, source);
                shell.repeats = repeats;
            }
            "variable_assignment" => self.assignment(shell, node, source),
            "test_command" | "negated_command" | "if_statement" => {
                self.children(shell, node, source);
                self.visitor.new_status();
            }
            "command" => self.simple_command(shell, node, source),
            _ => self.children(shell, node, source),
        }
        shell.depth -= 1;
    }

    fn children(&mut self, shell: &mut Shell, node: Node, source: &str) {
        for child in node.named_children(&mut node.walk()) {
            self.node(shell, child, source);
        }
    }

    fn assignment(&mut self, shell: &mut Shell, node: Node, source: &str) {
        self.children(shell, node, source);
        let Some(name) = node.child_by_field_name("name") else { return };
        let is_plain = source.as_bytes().get(name.end_byte()) == Some(&b'=');
        let value = node.child_by_field_name("value").filter(|_| is_plain);
        let value = value.and_then(|value| self.word(shell, value, source));
        match text(name, source) {
            "GIT_DIR" => shell.enter(value.as_deref()),
            // `$PWD` reads as a dot, which leads elsewhere after a `cd`.
            name => shell.assign(name, value.filter(|value| value != "." && !value.starts_with("./"))),
        }
    }

    fn simple_command(&mut self, shell: &mut Shell, node: Node, source: &str) {
        // An assignment before a command holds for that command alone.
        let mut own = shell.clone();
        self.children(&mut own, node, source);
        let name = node.child_by_field_name("name").and_then(|name| name.named_child(0));
        let mut cursor = node.walk();
        let words = name.into_iter().chain(node.children_by_field_name("argument", &mut cursor));
        let words: Vec<_> = words.map(|word| self.word(shell, word, source)).collect();
        self.visitor.new_status();
        self.command(if own.folder == shell.folder { shell } else { &mut own }, &words);
    }

    fn command(&mut self, shell: &mut Shell, words: &[Word]) {
        let Some((name, arguments)) =
            words.split_first().and_then(|(name, rest)| Some((program(name)?, rest)))
        else {
            return;
        };
        let is_option = |word: &&Word| word.as_ref().is_some_and(|word| word.starts_with('-') && word != "-");
        match name {
            "git" => T::git(self, shell.clone(), arguments),
            "cd" | "pushd" => match arguments.iter().find(|word| !is_option(word)) {
                Some(folder) => shell.enter(folder.as_deref().filter(|folder| *folder != "-")),
                None => shell.folder = self.home.map(Into::into),
            },
            "popd" => shell.folder = None,
            "eval" => {
                let words: Vec<_> = arguments.iter().map(|word| word.as_deref().unwrap_or("$_")).collect();
                self.script(shell, &words.join(" "));
            }
            _ if SHELLS.contains(&name) => {
                let is_c = |word: &Word| matches!(word, Some(word) if !word.starts_with("--") && word.ends_with('c'));
                if let Some([_, Some(script)]) =
                    arguments.windows(2).find(|pair| is_option(&&pair[0]) && is_c(&pair[0]))
                {
                    self.script(&mut shell.clone(), script);
                }
            }
            _ if WRAPPERS.contains(&name) => self.wrapped(shell.clone(), name, arguments),
            _ => {
                let functions = shell.functions.clone();
                if let Some((_, body)) = functions.iter().rfind(|(function, _)| function == name) {
                    self.script(shell, body);
                }
            }
        }
    }

    fn wrapped(&mut self, mut shell: Shell, wrapper: &str, arguments: &[Word]) {
        let is_known = |word| program(word).is_some_and(|name| name == "git" || SHELLS.contains(&name));
        let (own, command) =
            arguments.split_at(arguments.iter().position(is_known).unwrap_or(arguments.len()));
        let moves =
            |word: &String| word == "-C" || word.starts_with("--chdir") || word.starts_with("GIT_DIR=");
        shell.folder.take_if(|_| own.iter().flatten().any(moves));
        shell.repeats |= wrapper == "xargs";
        if !own.iter().any(|word| matches!(program(word), Some("echo" | "printf"))) {
            self.command(&mut shell, command);
        }
    }

    fn word(&self, shell: &Shell, node: Node, source: &str) -> Word {
        let raw = text(node, source);
        match node.kind() {
            "word" if raw == "~" || raw.starts_with("~/") => {
                Some(self.home?.to_str()?.to_owned() + &unescape(&raw[1..]))
            }
            "word" | "number" => Some(unescape(raw)),
            "string_content" => Some(raw.replace("\\\"", "\"").replace("\\\\", "\\")),
            "raw_string" => Some(raw.get(1..raw.len() - 1)?.into()),
            "string" | "concatenation" => {
                node.named_children(&mut node.walk()).map(|part| self.word(shell, part, source)).collect()
            }
            _ => match raw {
                "$HOME" | "${HOME}" => Some(self.home?.to_str()?.into()),
                // These lead to the worktree that the shell is already in.
                "$PWD" | "$(pwd)" | "$(git rev-parse --show-toplevel)" => Some(".".into()),
                _ => shell.variables.get(raw.strip_prefix('$')?.trim_matches(['{', '}']))?.clone(),
            },
        }
    }
}

fn text<'s>(node: Node, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// The program that a word names, without its folder.
fn program(word: &Word) -> Option<&str> {
    word.as_deref()?.rsplit('/').next()
}

fn unescape(word: &str) -> String {
    let mut chars = word.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}
