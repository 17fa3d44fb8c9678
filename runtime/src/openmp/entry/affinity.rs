//! The routines of `omp.h` that tell where threads run.

use std::ffi::c_char;

use super::text;
use crate::openmp::affinity_format;
use crate::openmp::member::Member;
use crate::openmp::places::Placement;
use crate::openmp::settings::settings;

fn processors(place: i32) -> &'static [u32] {
    (settings().places.get(place as usize)).map_or(&[], Vec::as_slice)
}

fn partition() -> std::ops::Range<u32> {
    let all = 0..get_num_places();
    Member::current()
        .placement
        .map_or(all, Placement::partition)
}

pub(super) extern "C" fn get_proc_bind() -> i32 {
    settings().bind_at(Member::current().region.level) as i32
}

pub(super) extern "C" fn get_num_places() -> u32 {
    settings().places.len() as u32
}

pub(super) extern "C" fn get_place_num_procs(place: i32) -> u32 {
    processors(place).len() as u32
}

pub(super) unsafe extern "C" fn get_place_proc_ids(place: i32, ids: *mut u32) {
    for (index, &processor) in processors(place).iter().enumerate() {
        // SAFETY: OpenMP asks the program for room for all.
        unsafe { ids.add(index).write(processor) };
    }
}

pub(super) extern "C" fn get_place_num() -> i32 {
    Member::current().placement.map_or(-1, |placement| {
        // An initial thread is not bound until that matters.
        placement.bind_thread();
        placement.place as i32
    })
}

pub(super) extern "C" fn get_partition_num_places() -> u32 {
    partition().len() as u32
}

pub(super) unsafe extern "C" fn get_partition_place_nums(places: *mut u32) {
    for (index, place) in partition().enumerate() {
        // SAFETY: OpenMP asks the program for room for all.
        unsafe { places.add(index).write(place) };
    }
}

/// Copies as much of `text` as fits, with a final zero, and gives its whole length.
///
/// # Safety
///
/// `buffer` must be null, or have `size` bytes.
unsafe fn give(text: &str, buffer: *mut u8, size: usize) -> usize {
    if !buffer.is_null() && size > 0 {
        let length = text.len().min(size - 1);
        // SAFETY: the length is less than `size`.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr(), length);
            buffer.add(length).write(0);
        }
    }
    text.len()
}

pub(super) unsafe extern "C" fn set_format(format: *const c_char) {
    // SAFETY: OpenMP asks the program for a string.
    affinity_format::set(unsafe { text(format) });
}

pub(super) unsafe extern "C" fn get_format(buffer: *mut u8, size: usize) -> usize {
    // SAFETY: it is the buffer's size.
    unsafe { give(&affinity_format::get(), buffer, size) }
}

pub(super) unsafe extern "C" fn display(format: *const c_char) {
    // SAFETY: OpenMP asks the program for a string, or null.
    let format = unsafe { text(format) };
    println!("{}", affinity_format::describe(&Member::current(), &format));
}

pub(super) unsafe extern "C" fn capture(
    buffer: *mut u8,
    size: usize,
    format: *const c_char,
) -> usize {
    // SAFETY: it is the buffer's size, and the format is a string or null.
    unsafe {
        let description = affinity_format::describe(&Member::current(), &text(format));
        give(&description, buffer, size)
    }
}
