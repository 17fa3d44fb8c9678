//! OpenMP's routines for devices and their memory.
//!
//! What OpenMP lets a routine answer with a code or with null, it answers so. A device that does
//! not exist, or a driver that fails, makes the program's call fail.

use std::ffi::c_void;
use std::{ptr, slice};

use ompir_ir::Error;

use super::call::Side;
use super::device::Device;
use super::failure;
use super::program::Program;
use super::table::{Storage, host_bytes};
use crate::openmp;

const SUCCESS: i32 = 0;
const FAILURE: i32 = !0;

fn code(succeeded: Option<bool>) -> i32 {
    match succeeded {
        Some(true) => SUCCESS,
        _ => FAILURE,
    }
}

pub(super) extern "C" fn device_count(program: &Program) -> i32 {
    program.device_count()
}

pub(super) extern "C" fn device_number(program: &Program) -> i32 {
    match program.side() {
        Side::Host => program.device_count(),
        Side::Device => 0,
    }
}

pub(super) extern "C" fn is_initial_device(program: &Program) -> i32 {
    (program.side() == Side::Host).into()
}

pub(super) extern "C" fn allocate(program: &Program, bytes: u64, number: i32) -> u64 {
    let address = program.attempt(|_| {
        Ok(match program.numbered(number.into())? {
            _ if bytes == 0 => 0,
            // SAFETY: It takes any size.
            None => unsafe { libc::malloc(bytes as usize) as u64 },
            Some(device) => device.reserve(bytes, 0).map_or(0, |block| {
                let address = block.address();
                program.blocks.lock().insert(address, block);
                address
            }),
        })
    });
    address.unwrap_or(0)
}

pub(super) unsafe extern "C" fn free(program: &Program, address: u64, number: i32) {
    program.attempt(|_| {
        match program.numbered(number.into())? {
            _ if address == 0 => {}
            // SAFETY: The program says that `allocate` gave it for the host.
            None => unsafe { libc::free(address as *mut c_void) },
            Some(_) => {
                let stray = || format!("{address:#x} is not a live block of `omp_target_alloc`");
                (program.blocks.lock().remove(&address)).ok_or_else(|| failure(stray()))?;
            }
        }
        Ok(())
    });
}

pub(super) extern "C" fn is_present(program: &Program, address: u64, number: i32) -> i32 {
    let is_present = program.attempt(|call| {
        let Some(device) = program.numbered(number.into())? else {
            return Ok(true);
        };
        let byte = address..address.saturating_add(1);
        let is_mapped = program.with_table(device, call, |c| c.table.find(&byte).is_some());
        Ok(is_mapped || device.buffer_at(address).is_some())
    });
    (address != 0 && is_present == Some(true)).into()
}

pub(super) extern "C" fn is_accessible(
    program: &Program,
    address: u64,
    bytes: u64,
    number: i32,
) -> i32 {
    let is_accessible = program.attempt(|_| {
        let Some(device) = program.numbered(number.into())? else {
            return Ok(true);
        };
        let fits = |buffer: std::ops::Range<u64>| bytes <= buffer.end - address;
        let is_in_buffer = device.buffer_at(address).is_some_and(fits);
        Ok(is_in_buffer || program.is_unified() || device.arch().is_none())
    });
    (address != 0 && is_accessible == Some(true)).into()
}

pub(super) extern "C" fn mapped_pointer(program: &Program, address: u64, number: i32) -> u64 {
    if !(-1..=program.device_count()).contains(&number) {
        return 0;
    }
    let mapped = program.attempt(|call| {
        let Some(device) = program.numbered(number.into())? else {
            return Ok(Some(address));
        };
        let byte = address..address.saturating_add(1);
        Ok(program.with_table(device, call, |construct| construct.translate(byte)))
    });
    mapped.flatten().unwrap_or(0)
}

pub(super) unsafe extern "C" fn associate(
    program: &Program,
    host: u64,
    address: u64,
    bytes: u64,
    offset: u64,
    number: i32,
) -> i32 {
    code(program.attempt(|call| {
        let (device, range) = (
            program.numbered(number.into())?,
            host..host.wrapping_add(bytes),
        );
        let Some(device) = device.filter(|_| host != 0 && address != 0 && !range.is_empty()) else {
            return Ok(false);
        };
        let address = address.wrapping_add(offset);
        Ok(program.with_table(device, call, |construct| {
            if let Some(earlier) = construct.table.find(&range) {
                return earlier.host == range && earlier.translate(host) == address;
            }
            construct.table.associate(range, address, construct.ledger);
            true
        }))
    }))
}

pub(super) extern "C" fn disassociate(program: &Program, host: u64, number: i32) -> i32 {
    code(program.attempt(|call| {
        let Some(device) = program.numbered(number.into())? else {
            return Ok(false);
        };
        Ok(program.with_table(device, call, |construct| {
            let found = construct.table.find(&(host..host)).filter(|mapping| {
                let is_associated = matches!(mapping.storage, Storage::Associated(_));
                is_associated && mapping.host.start == host && !mapping.is_held()
            });
            (found.map(|mapping| mapping.key()))
                .map(|key| construct.table.disassociate(key, construct.ledger))
                .is_some()
        }))
    }))
}

/// An address on a device, or on the host.
type Place<'a> = (Option<&'a Device>, u64);

/// # Safety
///
/// So many `bytes` may be written at `to`, and read at `from`.
unsafe fn transfer(to: Place<'_>, from: Place<'_>, bytes: u64) -> Result<(), Error> {
    let length = bytes as usize;
    // SAFETY: The caller vouches for both places.
    unsafe {
        match (to, from) {
            ((None, to), (None, from)) => ptr::copy(from as *const u8, to as *mut u8, length),
            ((Some(device), to), (None, from)) => {
                device.driver().write(to, host_bytes(from..from + bytes))?;
            }
            ((None, to), (Some(device), from)) => {
                let bytes = slice::from_raw_parts_mut(to as *mut u8, length);
                device.driver().read(from, bytes)?;
            }
            ((Some(device), to), (Some(_), from)) => {
                let mut staged = vec![0; length];
                device.driver().read(from, &mut staged)?;
                device.driver().write(to, &staged)?;
            }
        }
    }
    Ok(())
}

pub(super) unsafe extern "C" fn copy(
    program: &Program,
    to: u64,
    from: u64,
    bytes: u64,
    to_offset: u64,
    from_offset: u64,
    to_number: i32,
    from_number: i32,
) -> i32 {
    code(program.attempt(|_| {
        if bytes == 0 || to == 0 || from == 0 {
            return Ok(bytes == 0);
        }
        let to = (program.numbered(to_number.into())?, to + to_offset);
        let from = (program.numbered(from_number.into())?, from + from_offset);
        // SAFETY: The program vouches for both places.
        unsafe { transfer(to, from, bytes).map(|()| true) }
    }))
}

pub(super) unsafe extern "C" fn copy_rectangle(
    program: &Program,
    to: u64,
    from: u64,
    element_bytes: u64,
    rank: i32,
    volume: *const u64,
    to_offsets: *const u64,
    from_offsets: *const u64,
    to_extents: *const u64,
    from_extents: *const u64,
    to_number: i32,
    from_number: i32,
) -> i32 {
    // This asks for the highest rank.
    if to == 0 && from == 0 {
        return i32::MAX;
    }
    let lists = [volume, to_offsets, from_offsets, to_extents, from_extents];
    if to == 0 || from == 0 || element_bytes == 0 || rank < 1 || lists.contains(&ptr::null()) {
        return FAILURE;
    }
    // SAFETY: Each list has a number for each dimension.
    let [volume, to_offsets, from_offsets, to_extents, from_extents] =
        lists.map(|list| unsafe { slice::from_raw_parts(list, rank as usize) });
    let (&width, outer) = volume.split_last().expect("the rank is positive");
    // The offset in bytes of a row, which are numbered with the last dimension fastest.
    let offset = |row: u64, offsets: &[u64], extents: &[u64]| {
        let (mut rest, mut stride) = (row, extents[outer.len()] * element_bytes);
        let mut sum = offsets[outer.len()] * element_bytes;
        for (axis, &count) in outer.iter().enumerate().rev() {
            sum += (offsets[axis] + rest % count) * stride;
            (rest, stride) = (rest / count, stride * extents[axis]);
        }
        sum
    };
    code(program.attempt(|_| {
        let target = program.numbered(to_number.into())?;
        let source = program.numbered(from_number.into())?;
        for row in 0..outer.iter().product() {
            let to = (target, to + offset(row, to_offsets, to_extents));
            let from = (source, from + offset(row, from_offsets, from_extents));
            // SAFETY: The program vouches for both arrays.
            unsafe { transfer(to, from, width * element_bytes)? };
        }
        Ok(true)
    }))
}

pub(super) unsafe extern "C" fn fill(
    program: &Program,
    address: u64,
    byte: i32,
    bytes: u64,
    number: i32,
) -> u64 {
    const PIECE: u64 = 1 << 20;
    program.attempt(|_| {
        let device = program.numbered(number.into())?;
        let piece = vec![byte as u8; bytes.min(PIECE) as usize];
        for done in (0..bytes).step_by(PIECE as usize).filter(|_| address != 0) {
            let (to, from) = ((device, address + done), (None, piece.as_ptr() as u64));
            // SAFETY: The program vouches for its memory, and the piece is long enough.
            unsafe { transfer(to, from, (bytes - done).min(PIECE))? };
        }
        Ok(())
    });
    address
}

/// `kmp_depend_info`, which an `omp_depend_t` points to.
type Dependence = [u64; 3];

/// Waits for the tasks that a task with these dependences would. The copies that OpenMP lets run
/// as tasks are then made at once.
///
/// # Safety
///
/// There are `count` of `objects`.
unsafe fn wait_for(count: i32, objects: *const *const Dependence) {
    type Number = unsafe extern "C" fn(usize) -> i32;
    type Wait = unsafe extern "C" fn(usize, i32, i32, *const Dependence, i32, usize, i32);
    if count <= 0 {
        return;
    }
    let [number, wait] = ["__kmpc_global_thread_num", "__kmpc_omp_taskwait_deps_51"]
        .map(|name| openmp::symbol(name).expect("the host's runtime has tasks"));
    // SAFETY: The caller vouches for the objects, and both functions have libomp's signatures.
    unsafe {
        let objects = slice::from_raw_parts(objects, count as usize);
        let list: Vec<Dependence> = objects.iter().map(|&object| *object).collect();
        let number = std::mem::transmute::<*mut c_void, Number>(number.as_ptr());
        let wait = std::mem::transmute::<*mut c_void, Wait>(wait.as_ptr());
        wait(0, number(0), count, list.as_ptr(), 0, 0, 0);
    }
}

/// Defines a routine that takes the arguments of `$now`, and then dependences.
macro_rules! after_dependences {
    ($name:ident = $now:ident($($param:ident: $ty:ty),*)) => {
        pub(super) unsafe extern "C" fn $name(
            program: &Program,
            $($param: $ty,)*
            count: i32,
            objects: *const *const Dependence,
        ) -> i32 {
            // SAFETY: The program vouches for its arguments.
            unsafe {
                wait_for(count, objects);
                $now(program, $($param),*)
            }
        }
    };
}

after_dependences! { copy_after = copy(
    to: u64, from: u64, bytes: u64, to_offset: u64, from_offset: u64, to_number: i32, from_number: i32
)}
after_dependences! { copy_rectangle_after = copy_rectangle(
    to: u64, from: u64, element_bytes: u64, rank: i32, volume: *const u64, to_offsets: *const u64,
    from_offsets: *const u64, to_extents: *const u64, from_extents: *const u64, to_number: i32,
    from_number: i32
)}
