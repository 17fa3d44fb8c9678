//! Showing each diagnostic once, though a source is read for the host and for each device.

use std::collections::HashSet;

#[derive(Default)]
pub(super) struct Diagnostics {
    /// The first lines of those that have been shown.
    headings: HashSet<String>,
}

impl Diagnostics {
    /// The errors and warnings in `text` that are new, each with its source lines and notes.
    pub(super) fn sift(&mut self, text: &str) -> String {
        let (mut fresh, mut preamble, mut is_shown) = (String::new(), String::new(), false);
        for line in text.split_inclusive('\n') {
            let is_source = line.starts_with(' ') && line.contains(" | ");
            if !is_source && (line.contains("error: ") || line.contains("warning: ")) {
                is_shown = self.headings.insert(line.into());
            } else if line.starts_with("In file included from ") {
                preamble.push_str(line);
                continue;
            } else if !is_source && line.contains(" generated") {
                // The count at the end would be wrong.
                is_shown = false;
            }
            if is_shown {
                fresh.extend([&preamble, line]);
            }
            preamble.clear();
        }
        fresh
    }
}
