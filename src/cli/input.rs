//! The input files, and messages that point into them.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use ompir::ir::Origin;
use ompir::opt::{Take, link};
use ompir::{Error, Module};

use crate::Failure;

/// The files of one module. Their lines are numbered as one text, so an origin tells its file.
pub(crate) struct Input(Vec<File>);

struct File {
    name: String,
    source: Source,
    lines_before: u32,
}

/// Where a message gets its source line from.
enum Source {
    /// It is read again, since keeping the text would add a fifth to the peak memory.
    File(PathBuf),
    Stream(Vec<u8>),
}

impl Input {
    pub(crate) fn read(path: &Path) -> Result<(Self, Module), Failure> {
        Self::read_all(&[path])
    }

    /// Reads and links `paths`, of which there is at least one.
    pub(crate) fn read_all(paths: &[impl AsRef<Path>]) -> Result<(Self, Module), Failure> {
        let (mut files, mut whole, mut lines) = (Vec::new(), None, 0);
        for (index, path) in paths.iter().enumerate() {
            let path = path.as_ref();
            let (name, bytes) = read_file(path)?;
            let module = ompir::read_bytes(&starting_after(lines, &bytes));
            let lines_before = lines;
            if index + 1 < paths.len() {
                lines += bytes.split(|&byte| byte == b'\n').count() as u32;
            }
            let source = if path != "-" && path.is_file() {
                Source::File(path.into())
            } else {
                Source::Stream(bytes)
            };
            let file = File {
                name,
                source,
                lines_before,
            };
            let linked = module.and_then(|module| match whole.take() {
                Some(mut whole) => link(&mut whole, &module, Take::Everything).map(|()| whole),
                None => Ok(module),
            });
            whole = Some(linked.map_err(|error| file.explain(&error))?);
            files.push(file);
        }
        Ok((Self(files), whole.expect("there is an input")))
    }

    /// The error with its file, line, column and source line.
    pub(crate) fn explain(&self, error: &Error) -> Failure {
        self.file_at(error.origin()).explain(error)
    }

    /// `file:line:column`, as far as `origin` tells.
    pub(crate) fn place(&self, origin: Origin) -> String {
        let file = self.file_at(origin);
        match file.own(origin) {
            Origin::Text { line, column } => format!("{}:{line}:{column}", file.name),
            _ => file.name.clone(),
        }
    }

    fn file_at(&self, origin: Origin) -> &File {
        let has_it = |file: &&File| file.own(origin) != Origin::Unknown;
        self.0.iter().rfind(has_it).unwrap_or(&self.0[0])
    }
}

/// The name and the contents of an input.
fn read_file(path: &Path) -> Result<(String, Vec<u8>), Failure> {
    let (name, bytes) = if path == "-" {
        let mut bytes = Vec::new();
        (
            "<stdin>".into(),
            std::io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        )
    } else {
        (path.display().to_string(), std::fs::read(path))
    };
    if ompir::cc::is_source(path) {
        return Err(Failure(format!(
            "error: {name} is source code, and this command reads `.ll`; build it with `ompir cc --arch ARCH {name}`"
        )));
    }
    let bytes = bytes.map_err(|error| Failure(format!("error: cannot read {name}: {error}")))?;
    Ok((name, bytes))
}

/// `bytes`, moved down by so many lines if they are text.
fn starting_after(lines: u32, bytes: &[u8]) -> Cow<'_, [u8]> {
    if lines == 0 || bytes.contains(&0) {
        return bytes.into();
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    [&vec![b'\n'; lines as usize], text].concat().into()
}

impl File {
    /// `origin`, counted from this file's start.
    fn own(&self, origin: Origin) -> Origin {
        match origin {
            Origin::Text { line, column } if line > self.lines_before => Origin::Text {
                line: line - self.lines_before,
                column,
            },
            _ => Origin::Unknown,
        }
    }

    fn explain(&self, error: &Error) -> Failure {
        let title = Level::ERROR.primary_title(error.message());
        let label = match (error.instruction(), error.function()) {
            (Some(instruction), Some(function)) => {
                Some(format!("at `{instruction}` in @{function}"))
            }
            (None, Some(function)) => Some(format!("in @{function}")),
            (instruction, None) => instruction.map(|instruction| format!("at `{instruction}`")),
        };
        let bytes = match &self.source {
            Source::File(path) => Cow::Owned(std::fs::read(path).unwrap_or_default()),
            Source::Stream(bytes) => Cow::Borrowed(bytes),
        };
        let text = String::from_utf8_lossy(&bytes);
        let report = match line_at(&text, self.own(error.origin())) {
            Some((number, line, offset)) => {
                let word = line[offset..]
                    .find(|character: char| character.is_whitespace() || character == ',')
                    .unwrap_or(line.len() - offset);
                let mark = AnnotationKind::Primary
                    .span(offset..offset + word)
                    .label(label);
                title.element(
                    Snippet::source(line)
                        .line_start(number)
                        .path(&self.name)
                        .annotation(mark),
                )
            }
            None => Group::with_title(title)
                .element(annotate_snippets::Origin::path(&self.name))
                .elements(label.map(|label| Level::NOTE.message(label))),
        };
        let mut text = Renderer::plain().render(&[report]);
        text.extend(
            error
                .listing()
                .into_iter()
                .flat_map(|listing| ["\n\n", listing]),
        );
        Failure(text)
    }
}

/// The number and text of the line at `origin`, and the offset of its column.
fn line_at(text: &str, origin: Origin) -> Option<(usize, &str, usize)> {
    let Origin::Text {
        line: number,
        column,
    } = origin
    else {
        return None;
    };
    let line = text
        .split('\n')
        .nth((number as usize).checked_sub(1)?)?
        .trim_end_matches('\r');
    Some((
        number as usize,
        line,
        line.floor_char_boundary((column as usize).saturating_sub(1)),
    ))
}
