//! Coding agents' hooks, transcripts and settings, read into whodid.
