//! One command of a build, and the edits that it may need.

use std::fmt;
use std::path::Path;
use std::process::Command;

use super::words::quoted;

#[derive(Clone, Debug)]
pub(super) struct Job {
    pub(super) program: String,
    pub(super) words: Vec<String>,
}

impl Job {
    pub(super) fn new(program: &Path) -> Self {
        Self {
            program: program.display().to_string(),
            words: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, words: impl IntoIterator<Item = impl Into<String>>) {
        self.words.extend(words.into_iter().map(Into::into));
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// The word after the last `flag`.
    pub(super) fn value(&self, flag: &str) -> Option<&str> {
        let at = self.words.iter().rposition(|word| word == flag)?;
        self.words.get(at + 1).map(String::as_str)
    }

    /// Replaces the word after each `flag`, since drivers repeat some, and gives the last old one.
    pub(super) fn replace(&mut self, flag: &str, value: &str) -> Option<String> {
        let mut old = None;
        for at in 1..self.words.len() {
            if self.words[at - 1] == flag {
                old = Some(std::mem::replace(&mut self.words[at], value.into()));
            }
        }
        old
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.words);
        command
    }
}

/// As clang's `-v` shows a command. CMake reads its default libraries from that.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = [&self.program].into_iter().chain(&self.words);
        words.try_for_each(|word| write!(f, " {}", quoted(word)))
    }
}
