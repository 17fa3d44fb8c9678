//! The syntax of the variables' values, which come here in lower case.

use super::WaitPolicy;
use crate::openmp::allocator::{self, Handle, Trait};
use crate::openmp::icvs::{Bind, Schedule, ScheduleKind};

/// A value, or what was expected in its place.
pub(super) type Parsed<T> = Result<T, &'static str>;

pub(super) fn named<T: Copy>(text: &str, names: &[(&str, T)]) -> Option<T> {
    Some(names.iter().find(|name| name.0 == text.trim())?.1)
}

pub(super) fn list<T>(text: &str, item: impl Fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    text.split(',').map(item).collect()
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    (text.split_once(separator)).map_or((text, None), |(before, after)| (before, Some(after)))
}

pub(super) fn boolean(text: &str) -> Parsed<bool> {
    match text {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err("true or false"),
    }
}

pub(super) fn natural(text: &str) -> Parsed<u32> {
    let number = text.trim().parse::<i32>().ok();
    (number.and_then(|it| it.try_into().ok())).ok_or("a whole number that is not negative")
}

pub(super) fn positive(text: &str) -> Parsed<u32> {
    (natural(text).ok().filter(|&number| number > 0)).ok_or("a positive whole number")
}

pub(super) fn device(text: &str) -> Parsed<i32> {
    natural(text).map(|number| number as i32)
}

pub(super) fn wait_policy(text: &str) -> Parsed<WaitPolicy> {
    let names = [
        ("active", WaitPolicy::Active),
        ("passive", WaitPolicy::Passive),
    ];
    named(text, &names).ok_or("active or passive")
}

pub(super) fn binds(text: &str) -> Parsed<Vec<Bind>> {
    const WANTED: &str = "true, false, or a list of primary, close and spread";
    let binds = list(text, |name| named(name, &Bind::NAMES).ok_or(WANTED))?;
    let is_policy = |bind: &Bind| !matches!(bind, Bind::False | Bind::True);
    (binds.len() == 1 || binds.iter().all(is_policy))
        .then_some(binds)
        .ok_or(WANTED)
}

pub(super) fn schedule(text: &str) -> Parsed<Schedule> {
    const WANTED: &str = "[monotonic: or nonmonotonic:]static, dynamic, guided or auto[,CHUNK]";
    let (modifier, rest) = text.split_once(':').unwrap_or(("nonmonotonic", text));
    let is_monotonic = named(modifier, &[("monotonic", true), ("nonmonotonic", false)]);
    let (kind, chunk) = split(rest, ',');
    Ok(Schedule::new(
        named(kind, &ScheduleKind::NAMES).ok_or(WANTED)?,
        chunk.map(positive).transpose().or(Err(WANTED))?,
        is_monotonic.ok_or(WANTED)?,
    ))
}

pub(super) fn stack_size(text: &str) -> Parsed<usize> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (number, unit) = text.split_at(digits);
    let shift = match unit.trim() {
        "b" => Some(0),
        "" | "k" | "kb" => Some(10),
        "m" | "mb" => Some(20),
        "g" | "gb" => Some(30),
        _ => None,
    };
    let bytes = || number.parse::<isize>().ok()?.checked_mul(1 << shift?);
    // The runtime's own frames need some room.
    let enough = |bytes: isize| (bytes as usize).max(64 << 10);
    (bytes().filter(|&bytes| bytes > 0).map(enough)).ok_or("a size, in K unless B, M or G follows")
}

pub(super) fn allocator(text: &str) -> Parsed<Handle> {
    const WANTED: &str = "a predefined allocator, or a memory space and its traits";
    if let Some(handle) = named(text, &Handle::NAMES) {
        return Ok(handle);
    }
    let (space, traits) = split(text, ':');
    let space = space.trim().strip_prefix("omp_");
    let Some("default" | "large_cap" | "const" | "high_bw" | "low_lat") =
        space.and_then(|name| name.strip_suffix("_mem_space"))
    else {
        return Err(WANTED);
    };
    let fallbacks = [
        ("default_mem_fb", Trait::TO_DEFAULT_MEMORY),
        ("null_fb", Trait::TO_NULL),
        ("abort_fb", Trait::TO_ABORT),
    ];
    let parse = |text: &str| {
        let (key, value) = text.split_once('=').ok_or(WANTED)?;
        let number = value.trim().parse::<usize>().ok();
        let (key, value) = match key.trim() {
            "alignment" => (Trait::ALIGNMENT, number.filter(|it| it.is_power_of_two())),
            "pool_size" => (Trait::POOL_SIZE, number),
            "fallback" => (Trait::FALLBACK, named(value, &fallbacks)),
            "sync_hint" | "access" | "pinned" | "partition" => return Ok(None),
            _ => return Err(WANTED),
        };
        value.map(|value| Some(Trait { key, value })).ok_or(WANTED)
    };
    let traits = traits.map(|text| list(text, parse)).transpose()?;
    let traits: Vec<Trait> = traits.into_iter().flatten().flatten().collect();
    Ok(allocator::create(&traits))
}
