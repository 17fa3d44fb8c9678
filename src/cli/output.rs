//! Writing results and messages.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::Failure;

/// Writes a result whole, or leaves no file.
pub(crate) fn write(path: Option<&Path>, bytes: &[u8]) -> Result<(), Failure> {
    let (name, outcome) = match path.filter(|&path| path != "-") {
        Some(path) => (path.display().to_string(), write_file(path, bytes)),
        None => (
            "standard output".into(),
            io::stdout()
                .write_all(bytes)
                .and_then(|()| io::stdout().flush()),
        ),
    };
    match outcome {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure(format!("error: cannot write {name}: {error}")))
        }
        _ => Ok(()),
    }
}

fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let written = File::create(path)?.write_all(bytes);
    if written.is_err() && path.is_file() {
        fs::remove_file(path)?;
    }
    written
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub(crate) fn note(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}
