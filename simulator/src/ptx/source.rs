//! Where in the user's source each instruction comes from, as `.file` and `.loc` say.

use hashbrown::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) file: u32,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

#[derive(Default)]
pub(crate) struct SourceMap {
    files: HashMap<u32, String>,
    /// The first instruction of each run that has one position, in order.
    runs: Vec<(u32, Option<Position>)>,
}

impl SourceMap {
    /// `quoted` has its quotation marks, and octal escapes.
    pub(crate) fn add_file(&mut self, number: u32, quoted: &str) {
        let (mut name, mut rest) = (Vec::new(), quoted.trim_matches('"').as_bytes());
        loop {
            rest = match *rest {
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    name.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                    &rest[4..]
                }
                [byte, ..] => {
                    name.push(byte);
                    &rest[1..]
                }
                [] => break,
            };
        }
        (self.files).insert(number, String::from_utf8_lossy(&name).into_owned());
    }

    /// Line 0 marks code that belongs to no line. It counts as part of the line before.
    pub(crate) fn start_run(&mut self, pc: usize, position: Option<Position>) {
        if position.is_none_or(|position| position.line != 0) {
            self.runs.push((pc as u32, position));
        }
    }

    pub(crate) fn position(&self, pc: u32) -> Option<Position> {
        let after = self.runs.partition_point(|&(first, _)| first <= pc);
        self.runs[..after].last()?.1
    }

    /// `file:line:column`, without a column that is not known.
    pub(crate) fn describe(&self, pc: u32) -> Option<String> {
        let Position { file, line, column } = self.position(pc)?;
        let file = self.files.get(&file)?;
        Some(match column {
            0 => format!("{file}:{line}"),
            _ => format!("{file}:{line}:{column}"),
        })
    }
}
