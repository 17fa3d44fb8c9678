//! Finding the objects that a link takes.
//!
//! Which members of an archive those are hangs on the linker and on many of its flags. So where there
//! is an archive or a script, a trial link is asked.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::job::Job;
use super::object::{self, Object, file_name};
use super::session::Session;
use super::{Failure, words};
use crate::tools::read;

/// Libraries that have no device code.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "c", "c_nonshared", "m", "dl", "rt", "util", "pthread", "gcc", "gcc_s", "gcc_eh", "atomic", "stdc++", "c++",
    "omp", "omptarget", "flang_rt.runtime",
];

/// The linker's flags whose value may be a file that is no input.
#[rustfmt::skip]
const NOT_INPUTS: &[&str] = &[
    "-o", "-dynamic-linker", "-plugin", "-soname", "--soname", "-h", "-Map", "--version-script", "--dependency-file",
];

#[derive(Default)]
pub(super) struct Inputs {
    pub(super) taken: Vec<Object>,
    /// The other members of the archives. Device code may call what host code does not.
    pub(super) spare: Vec<Object>,
}

enum Form {
    Object,
    SharedLibrary,
    Archive,
    Other,
}

pub(super) fn find(session: &Session, linker: &Job) -> Result<Inputs, Failure> {
    let files = named_files(&words::expand(&linker.words)?);
    let is_plain = |path: &PathBuf| matches!(form_of(path), Form::Object | Form::SharedLibrary);
    let trial = session.path("trial");
    let mut trace = Trace {
        files,
        members: HashMap::new(),
    };
    if !trace.files.iter().all(is_plain) {
        trace.add(&trial_link(session, linker, &trial)?);
    }

    let mut inputs = Inputs::default();
    for path in &trace.files {
        match form_of(path) {
            Form::Object => inputs
                .taken
                .extend(Object::parse(path.display().to_string(), &read(path)?)),
            Form::Archive => {
                let taken = trace.members.remove(&identity(path)).unwrap_or_default();
                inputs.add_archive(path, taken, trial.as_ref())?;
            }
            Form::SharedLibrary | Form::Other => {}
        }
    }
    Ok(inputs)
}

impl Inputs {
    /// `taken` says how many members of each name the link took.
    fn add_archive(
        &mut self,
        path: &Path,
        mut taken: HashMap<String, usize>,
        trial: &Path,
    ) -> Result<(), Failure> {
        let mut members = object::members(path)?;
        let mut present = HashMap::<&str, usize>::new();
        members
            .iter()
            .for_each(|(name, _)| *present.entry(name).or_default() += 1);
        // Members may share a name. Those that were taken have left all their symbols behind.
        if taken
            .iter()
            .any(|(name, count)| present.get(&**name) > Some(count))
        {
            let linked = object::symbols_of(trial)?;
            members.sort_by_cached_key(|(_, member)| {
                member.definitions.is_empty()
                    || !member.definitions.iter().all(|name| linked.contains(name))
            });
        }
        for (name, member) in members {
            match taken.get_mut(&name).filter(|count| **count > 0) {
                Some(count) => {
                    *count -= 1;
                    self.taken.push(member);
                }
                None => self.spare.push(member),
            }
        }
        Ok(())
    }
}

/// The files on a linker's command line, each once, with `-l` looked up.
fn named_files(words: &[String]) -> Vec<PathBuf> {
    let value = |at: usize, short: &str, long: &str| match words[at].strip_prefix(short) {
        Some("") => words.get(at + 1).map(String::as_str),
        joined => joined.or_else(|| words[at].strip_prefix(long)),
    };
    let folders: Vec<&str> = (0..words.len())
        .filter_map(|at| value(at, "-L", "--library-path="))
        .collect();
    let (mut files, mut is_static) = (Vec::new(), false);
    for (at, word) in words.iter().enumerate() {
        match word.as_str() {
            "-Bstatic" | "-static" | "-dn" => is_static = true,
            "-Bdynamic" | "-dy" => is_static = false,
            _ if at > 0 && NOT_INPUTS.contains(&words[at - 1].as_str()) => {}
            _ if !word.starts_with('-') => files.push(PathBuf::from(word)),
            _ => files.extend(
                value(at, "-l", "--library=").and_then(|name| library(name, &folders, is_static)),
            ),
        }
    }
    let mut seen = HashSet::new();
    files.retain(|path| path.is_file() && !is_system(path) && seen.insert(identity(path)));
    files
}

fn library(name: &str, folders: &[&str], is_static: bool) -> Option<PathBuf> {
    let names = match name.strip_prefix(':') {
        Some(exact) => vec![exact.into()],
        None if is_static => vec![format!("lib{name}.a")],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    let mut paths = folders
        .iter()
        .flat_map(|folder| names.iter().map(move |name| Path::new(folder).join(name)));
    paths.find(|path| path.is_file())
}

/// Whether `path` is one of the [`SYSTEM`]'s libraries, and lies where a user's would not.
fn is_system(path: &Path) -> bool {
    let stem = path
        .file_stem()
        .and_then(|stem| stem.to_str()?.strip_prefix("lib"));
    let is_installed = path.is_absolute()
        && ["/usr", "/lib", "/lib64"]
            .iter()
            .any(|root| path.starts_with(root));
    is_installed && stem.is_some_and(|stem| SYSTEM.contains(&stem))
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn form_of(path: &Path) -> Form {
    const SHARED_OBJECT: u8 = 3;
    let mut start = Vec::new();
    // The linker will say so if a file cannot be read.
    let _ = std::fs::File::open(path).and_then(|file| file.take(17).read_to_end(&mut start));
    match start[..] {
        [0x7f, b'E', b'L', b'F', .., SHARED_OBJECT] => Form::SharedLibrary,
        [0x7f, b'E', b'L', b'F', ..] => Form::Object,
        _ if start.starts_with(b"!<arch>\n") || start.starts_with(b"!<thin>\n") => Form::Archive,
        _ => Form::Other,
    }
}

/// Links to `output`, and gives the linker's list of what it took.
fn trial_link(session: &Session, linker: &Job, output: &str) -> Result<String, Failure> {
    let mut trial = linker.clone();
    trial.replace("-o", output);
    trial
        .words
        .retain(|word| !matches!(word.as_str(), "-s" | "--strip-all" | "-x" | "--discard-all"));
    // The runtimes are not yet known. GNU ld names members only when asked twice.
    trial.add([
        "-t",
        "-t",
        "--no-gc-sections",
        "--unresolved-symbols=ignore-all",
        "-z",
        "undefs",
    ]);
    Ok(String::from_utf8_lossy(&session.run_quietly(&trial)?.stdout).into())
}

struct Trace {
    files: Vec<PathBuf>,
    /// For each archive, how many members of each name were taken.
    members: HashMap<PathBuf, HashMap<String, usize>>,
}

impl Trace {
    fn add(&mut self, listing: &str) {
        let mut seen: HashSet<PathBuf> = self.files.iter().map(|path| identity(path)).collect();
        for line in listing.lines() {
            // mold starts its lines so.
            let line = line.strip_prefix("trace: ").unwrap_or(line);
            let (file, member) = split_member(line)
                .map_or((line, None), |(archive, member)| (archive, Some(member)));
            let path = Path::new(file);
            if is_system(path) {
                continue;
            }
            let identity = identity(path);
            if let Some(member) = member {
                *self
                    .members
                    .entry(identity.clone())
                    .or_default()
                    .entry(file_name(member).into())
                    .or_default() += 1;
            }
            if seen.insert(identity) {
                self.files.push(path.into());
            }
        }
    }
}

/// The parts of `archive(member)`, or of GNU ld's `(archive)member`. Either may have brackets of its own.
fn split_member(line: &str) -> Option<(&str, &str)> {
    let splits = [(line.strip_suffix(')'), '('), (line.strip_prefix('('), ')')];
    splits.into_iter().find_map(|(text, bracket)| {
        let text = text?;
        let mut parts = text
            .match_indices(bracket)
            .map(|(at, _)| (&text[..at], &text[at + 1..]));
        parts.find(|(archive, _)| Path::new(archive).is_file())
    })
}
