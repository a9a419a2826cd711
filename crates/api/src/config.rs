//! The settings in `config.toml`.

use crate::Limits;
use serde::Deserialize;
use std::{io, path::Path};
use whodid_events::{Escaped, Retention};

/// The settings in `config.toml`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// What new roots keep of their archived and deleted children.
    pub retention: Retention,
    /// Budgets and limits.
    pub limits: Limits,
}

/// `config.toml` can't be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// It can't be read.
    #[error("config.toml can't be read: {0}")]
    Unreadable(io::Error),
    /// It holds a wrong key or value.
    #[error("config.toml, line {line}: {}", Escaped(cause))]
    Wrong {
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
}

impl Config {
    /// Reads `config.toml` in `folder`. Without one, every setting has its default. This blocks.
    pub fn load(folder: &Path) -> Result<Self, ConfigError> {
        match std::fs::read_to_string(folder.join("config.toml")) {
            Ok(text) => text.parse(),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Self::default())
            }
            Err(error) => Err(ConfigError::Unreadable(error)),
        }
    }
}

impl std::str::FromStr for Config {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        toml::from_str(text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
            let key = text.lines().nth(line - 1).and_then(|line| line.split_once('='));
            let key = key.map(|(key, _)| format!("{}: ", key.trim().trim_start_matches('\u{feff}')));
            ConfigError::Wrong { line, cause: key.unwrap_or_default() + error.message() }
        })
    }
}
