//! Checks the round trip of each `.ll` file that is named on the command line.

use std::process::ExitCode;

fn main() -> ExitCode {
    let paths: Vec<String> = std::env::args().skip(1).collect();
    let mut failures = 0;
    for path in &paths {
        let outcome = std::fs::read_to_string(path)
            .map_err(Into::into)
            .and_then(|text| ompir_test_text::check_round_trip(&text));
        if let Err(failure) = outcome {
            println!("{path}: {}", failure.message().unwrap_or_default());
            failures += 1;
        }
    }
    println!("{} of {} files pass", paths.len() - failures, paths.len());
    if failures == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
