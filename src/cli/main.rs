//! The `ompir` program.

mod arguments;
mod commands;
mod input;
mod output;
mod run;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Command;

/// A run that failed, with the message for the user already rendered.
struct Failure(String);

fn main() -> ExitCode {
    match commands::run(command()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure(message)) => {
            output::note(&message);
            ExitCode::FAILURE
        }
    }
}

/// Under the name `ompir-cc` the program is `ompir cc`, for tools that want a compiler in one word.
fn command() -> Command {
    let mut words = std::env::args_os();
    let name = words.next().unwrap_or_default();
    if Path::new(&name)
        .file_stem()
        .is_some_and(|name| name == "ompir-cc")
    {
        let words = words.collect();
        return Command::Cc { words };
    }
    Command::parse()
}
