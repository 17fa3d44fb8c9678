//! A thread's description of where it runs, in a format such as `thread %0.2n on %{thread_affinity}`.

use std::cell::RefCell;

use parking_lot::Mutex;

use super::member::{Member, thread_id};
use super::settings::settings;
use super::system;

static CHOSEN: Mutex<Option<String>> = Mutex::new(None);

pub(super) fn get() -> String {
    (CHOSEN.lock().clone()).unwrap_or_else(|| settings().affinity_format.clone())
}

pub(super) fn set(format: String) {
    *CHOSEN.lock() = Some(format);
}

fn field(member: &Member, name: &str) -> String {
    match name {
        "t" | "team_num" => member.team_seat().number.to_string(),
        "T" | "num_teams" => member.team_seat().count.to_string(),
        "L" | "nesting_level" => member.region.level.to_string(),
        "n" | "thread_num" => member.number.to_string(),
        "N" | "num_threads" => member.team.size.to_string(),
        "a" | "ancestor_tnum" => (member.region.parent)
            .map_or(-1, |parent| parent.number as i32)
            .to_string(),
        "H" | "host" => system::host_name(),
        "P" | "process_id" => std::process::id().to_string(),
        "i" | "native_thread_id" => thread_id().to_string(),
        "A" | "thread_affinity" => {
            let processors = system::allowed_processors();
            let texts: Vec<String> = processors.iter().map(u32::to_string).collect();
            texts.join(",")
        }
        "%" => "%".into(),
        _ => "undefined".into(),
    }
}

/// An empty `format` stands for the current one.
pub(super) fn describe(member: &Member, format: &str) -> String {
    let format = if format.is_empty() { &get() } else { format };
    let (mut text, mut rest) = (String::new(), format);
    while let Some((before, after)) = rest.split_once('%') {
        let named = after.trim_start_matches(|it: char| it == '.' || it.is_ascii_digit());
        let layout = &after[..after.len() - named.len()];
        let name;
        (name, rest) = (named.strip_prefix('{').and_then(|it| it.split_once('}')))
            .unwrap_or_else(|| named.split_at(named.ceil_char_boundary(1)));
        let (alignment, digits) = layout.split_at(layout.find('.').map_or(0, |dot| dot + 1));
        let (value, width) = (
            field(member, name),
            digits.parse::<u16>().unwrap_or(0).into(),
        );
        text += before;
        text += &match alignment {
            "" => format!("{value:<width$}"),
            "0." => format!("{value:0>width$}"),
            _ => format!("{value:>width$}"),
        };
    }
    text + rest
}

/// What `OMP_DISPLAY_AFFINITY` asks for at the start of a region.
#[cold]
pub(super) fn display_if_changed(member: &Member) {
    thread_local!(static SHOWN: RefCell<String> = const { RefCell::new(String::new()) });
    let text = describe(member, "");
    if SHOWN.replace(text.clone()) != text {
        println!("{text}");
    }
}
