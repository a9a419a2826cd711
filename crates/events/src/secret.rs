//! Rules that recognise secrets, in names, contents and commands.
//!
//! A rule's pattern is compiled only once one of its literals is seen, so ordinary text costs a
//! few substring searches.

use crate::exposure::REDACTED;
use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};
use std::{borrow::Cow, sync::OnceLock};

/// Literals are looked for in so many bytes at a time, so that no whole content is copied.
const WINDOW: usize = 64 << 10;

struct Rule {
    /// Lower-case text of which every match contains at least one.
    literals: &'static [&'static str],
    /// Group 1, if there is one, is the harmless lead-in that a summary keeps.
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

impl Rule {
    const fn new(literals: &'static [&'static str], pattern: &'static str) -> Self {
        Self { literals, pattern, compiled: OnceLock::new() }
    }

    fn for_text(&self, lower_case: &[u8]) -> Option<&Regex> {
        let seen = |literal: &&str| memchr::memmem::find(lower_case, literal.as_bytes()).is_some();
        self.literals.iter().any(seen).then(|| self.regex())
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            RegexBuilder::new(self.pattern).unicode(false).build().expect("a valid built-in rule")
        })
    }
}

/// Credentials that are known by their shape. A file that holds one is withheld. In a quoted
/// string, a word also starts after an escape such as `\n`.
static CREDENTIALS: [Rule; 14] = [
    Rule::new(&["private key"], r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----.*"),
    Rule::new(&["akia", "asia"], r"(\b|\\[nrt])(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    Rule::new(&["aws_secret_access_key"], r#"(?i)(aws_secret_access_key["'\s:=]+)[a-z0-9/+]{40}"#),
    Rule::new(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"(\b|\\[nrt])gh[pousr]_[A-Za-z0-9]{20,}"),
    Rule::new(&["github_pat_", "glpat-"], r"(\b|\\[nrt])(?:github_pat_|glpat-)[\w-]{20,}"),
    Rule::new(&["sk-"], r"(\b|\\[nrt])sk-(?:(?:ant|proj|svcacct|admin|or|live)-[\w-]{16,}|[A-Za-z0-9]{20,})"),
    Rule::new(&["k_live_", "k_test_"], r"(\b|\\[nrt])[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    Rule::new(&["xox"], r"(\b|\\[nrt])xox[abeprs]-[A-Za-z0-9-]{10,}"),
    Rule::new(&["hooks.slack.com/"], r"(hooks\.slack\.com/services/)[A-Za-z0-9/]{30,}"),
    Rule::new(&["aiza"], r"(\b|\\[nrt])AIza[\w-]{35}"),
    Rule::new(&["npm_", "hf_", "pypi-ag"], r"(\b|\\[nrt])(?:(?:npm|hf)_[A-Za-z0-9]{34,}|pypi-Ag[\w-]{50,})"),
    Rule::new(&[".eyj"], r"(\b|\\[nrt])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    Rule::new(&["bearer "], r"((?:\b|\\[nrt])Bearer )[\w.~+/-]{24,}"),
    Rule::new(&["://"], r#"(://[^\s/:@"']*:)[^\s/@"'$<{]{12,}@"#),
];

/// Places where a command carries a secret of any shape. These would match too much source code,
/// so they apply to summaries only.
static ARGUMENTS: [Rule; 7] = [
    Rule::new(&["://"], r"(://)[^\s/@]+@"),
    Rule::new(
        &["authorization", "cookie", "bearer "],
        r#"(?i)((?:authorization|cookie)["']?\s*[:=]\s*["']?|bearer )[^"']+"#,
    ),
    Rule::new(
        SECRET_WORDS,
        r#"(?i)((?:token|secret|pass|pwd|key|auth|credential)[\w.-]*\\?["']?\s*[=:]\s*)(?:"[^"]*"?|'[^']*'?|[^\s&;']+)"#,
    ),
    Rule::new(
        SECRET_WORDS,
        r#"(?i)((?:\s--?[\w-]*|_)(?:token|secret|pass(?:word|wd|phrase)?|key|auth)\s+)(?:"[^"]*"?|'[^']*'?|[^\s-]\S*)"#,
    ),
    Rule::new(&[" -u", " --user"], r#"(\s(?:-u|--user)[\s=]*["']?[^\s:]*:)[^\s"']+"#),
    Rule::new(
        &["mysql", "sshpass", "login", "redis-cli"],
        r#"(\b(?:(?:mysql\w*|sshpass|login)\b[^|;&]*?\s-p|redis-cli\b[^|;&]*?\s-a)\s*)(?:"[^"]*"?|'[^']*'?|\S+)"#,
    ),
    Rule::new(
        &["-stdin", "--with-token", "sudo -s", "passwd"],
        r"((?:echo|printf)\s+)[^|]*\|[^|]*(?:-stdin|--with-token|sudo -S|passwd)",
    ),
];

const SECRET_WORDS: &[&str] = &["token", "secret", "pass", "pwd", "key", "auth", "credential"];

/// Whether `content` holds a credential, in an 8-bit encoding or in UTF-16.
pub fn occurs_in(content: &[u8]) -> bool {
    let content = match memchr::memchr(0, content) {
        Some(_) => Cow::Owned(content.replace([0], [])),
        None => Cow::Borrowed(content),
    };
    let longest = CREDENTIALS.iter().flat_map(|rule| rule.literals).map(|literal| literal.len()).max();
    let mut untried = Vec::from_iter(&CREDENTIALS);
    (0..content.len()).step_by(WINDOW).any(|start| {
        let end = content.len().min(start + WINDOW + longest.unwrap_or(0));
        let lower_case = content[start..end].to_ascii_lowercase();
        let mut called_for = untried.extract_if(.., |rule| rule.for_text(&lower_case).is_some());
        called_for.any(|rule| rule.regex().is_match(&content))
    })
}

/// Replaces the secrets in one line of a command or title.
pub fn scrub(line: &str) -> String {
    let lower_case = line.as_bytes().to_ascii_lowercase();
    let replacement = format!("${{1}}{REDACTED}");
    let mut text = line.as_bytes().to_vec();
    for rule in CREDENTIALS.iter().chain(&ARGUMENTS).filter_map(|rule| rule.for_text(&lower_case)) {
        text = rule.replace_all(&text, replacement.as_bytes()).into_owned();
    }
    String::from_utf8_lossy(&text).into_owned()
}

/// Whether a file at `path` is likely to hold secrets, whatever it holds now.
pub fn is_sensitive_path(path: &[u8]) -> bool {
    const FOLDERS: &[&str] = &[".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".secrets"];
    const NAMES: &[&str] = &[
        ".envrc",
        ".netrc",
        "_netrc",
        ".npmrc",
        ".pypirc",
        ".pgpass",
        ".htpasswd",
        ".dev.vars",
        ".git-credentials",
        ".vault-token",
        "id_rsa",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
        "kubeconfig",
    ];
    const EXTENSIONS: &[&str] =
        &["env", "pem", "key", "p12", "pfx", "p8", "ppk", "jks", "keystore", "kdbx", "tfvars", "tfstate"];
    const STEMS: &[&str] = &["credentials", "secrets", "secret"];
    const DATA: &[&str] = &["json", "yaml", "yml", "toml", "ini", "xml", "txt", "properties"];
    const TEMPLATES: &[&str] = &["example", "sample", "template", "dist"];

    let among = |word: &[u8], list: &[&str]| list.iter().any(|w| word.eq_ignore_ascii_case(w.as_bytes()));
    let mut parts = path.rsplit(|&byte| byte == b'/');
    let name = parts.next().unwrap_or_default();
    let (stem, extension) = name.rsplit_once_str(".").unwrap_or((name, b""));
    let dot_env = name.get(..5).is_some_and(|start| among(start, &[".env.", ".env-", ".env_"]));
    among(name, NAMES)
        || among(extension, EXTENSIONS)
        || dot_env && !among(extension, TEMPLATES)
        || among(stem.trim_start_with(|c| c == '.'), STEMS)
            && (extension.is_empty() || among(extension, DATA))
        || stem.is_empty() && among(extension, STEMS)
        || parts.any(|folder| among(folder, FOLDERS))
}
