//! The `ompir` program.

mod arguments;
mod commands;
mod input;
mod output;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// A run that failed, with the message for the user already rendered.
struct Failure(String);

fn main() -> ExitCode {
    match commands::run(arguments::Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure(message)) => {
            output::note(&message);
            ExitCode::FAILURE
        }
    }
}
