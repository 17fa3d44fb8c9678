//! The `__tgt_*` calls, and the table of all entry points.
//!
//! Each takes what libomptarget's does, after the program that calls. They are unsafe in that they
//! trust it to pass what libomptarget requires.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use ompir_ir::{Error, ErrorKind};

use super::device::Device;
use super::item::{Arrays, Item, Items, MapType};
use super::program::{Program, Target};
use super::sizing::Request;
use super::{failure, routines};

/// The entry point of this name. It takes a pointer to a [`Program`] before its usual arguments.
///
/// All have done their work when they return, with or without `nowait`. One that fails makes the
/// program's [call](Program::call) fail, and never asks for the region to be run on the host.
pub fn symbol(name: &str) -> Option<NonNull<c_void>> {
    // A form with `nowait` has further arguments, which C's conventions let a callee ignore.
    let address: *const () = match name {
        "__tgt_rtl_init" | "__tgt_rtl_deinit" | "__tgt_unregister_lib" => nothing as _,
        "__tgt_register_requires" => nothing as _,
        "__tgt_register_lib" => register_library as _,
        "__tgt_target_kernel" => target_kernel as _,
        "__tgt_target_data_begin_mapper" | "__tgt_target_data_begin_nowait_mapper" => begin as _,
        "__tgt_target_data_end_mapper" | "__tgt_target_data_end_nowait_mapper" => end as _,
        "__tgt_target_data_update_mapper" | "__tgt_target_data_update_nowait_mapper" => update as _,
        "__tgt_mapper_num_components" => count_components as _,
        "__tgt_push_mapper_component" => push_component as _,
        "omp_get_num_devices" | "omp_get_initial_device" => routines::device_count as _,
        "omp_get_device_num" => routines::device_number as _,
        "omp_is_initial_device" => routines::is_initial_device as _,
        "omp_target_alloc" => routines::allocate as _,
        "omp_target_free" => routines::free as _,
        "omp_target_is_present" => routines::is_present as _,
        "omp_target_is_accessible" => routines::is_accessible as _,
        "omp_get_mapped_ptr" => routines::mapped_pointer as _,
        "omp_target_associate_ptr" => routines::associate as _,
        "omp_target_disassociate_ptr" => routines::disassociate as _,
        "omp_target_memcpy" => routines::copy as _,
        "omp_target_memcpy_async" => routines::copy_after as _,
        "omp_target_memcpy_rect" => routines::copy_rectangle as _,
        "omp_target_memcpy_rect_async" => routines::copy_rectangle_after as _,
        "omp_target_memset" => routines::fill as _,
        _ => return None,
    };
    NonNull::new(address.cast_mut().cast())
}

extern "C" fn nothing() {}

/// Such images come with no launch description, and NVIDIA's are not PTX.
extern "C" fn register_library(program: &Program) {
    let message =
        "the module embeds device images for libomptarget, which the built-in runtime cannot run";
    program.fail(Error::new(ErrorKind::Unsupported, message));
}

/// # Safety
///
/// As for [`Items::read`].
unsafe fn read(device: &Device, count: i32, arrays: Arrays) -> Result<Items, Error> {
    let is_on_device = |address| device.buffer_at(address).is_some();
    // SAFETY: The caller vouches for the arrays.
    unsafe { Items::read(count.max(0) as usize, arrays, is_on_device) }
}

#[repr(C)]
struct KernelArguments {
    version: u32,
    count: i32,
    arrays: Arrays,
    iterations: u64,
    _flags: u64,
    teams: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
}

unsafe extern "C" fn target_kernel(
    program: &Program,
    _place: *const c_void,
    number: i64,
    teams: i32,
    _threads: i32,
    region: u64,
    arguments: *const KernelArguments,
) -> i32 {
    const WITHOUT_TEAMS: i32 = -1;
    let is_for_the_host = program.attempt(|call| {
        // SAFETY: Every version of the record starts with its number.
        let version = unsafe { (*arguments).version };
        if !(2..=3).contains(&version) {
            let message = format!("version {version} of a kernel's arguments is not supported");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: These versions have all of the record.
        let arguments = unsafe { &*arguments };
        let Some(device) = program.chosen(number)? else {
            // SAFETY: The program vouches for its arrays.
            unsafe { refuse_buffers(program, arguments)? };
            return Ok(true);
        };
        let request = Request {
            teams: match teams {
                WITHOUT_TEAMS => [1; 3],
                _ => arguments.teams,
            },
            threads: arguments.threads,
            iterations: arguments.iterations,
        };
        let target = Target {
            region,
            has_environment: version == 3,
            request,
            shared_bytes: arguments.shared_bytes,
        };
        // SAFETY: The program vouches for its arrays and its kernel.
        unsafe {
            let items = || read(device, arguments.count, arguments.arrays);
            program.run_target(device, call, target, items)?;
        }
        Ok(false)
    });
    -i32::from(is_for_the_host == Some(true))
}

/// Refuses to run a region on the host if it is given a GPU's buffer.
///
/// # Safety
///
/// As for [`Items::read`].
unsafe fn refuse_buffers(program: &Program, arguments: &KernelArguments) -> Result<(), Error> {
    let Some(gpu) = program.device().filter(|device| device.arch().is_some()) else {
        return Ok(());
    };
    // SAFETY: The caller vouches for the arrays.
    let items = unsafe { read(gpu, arguments.count, arguments.arrays)? };
    let is_in_buffer =
        |item: &&Item| !item.has(MapType::LITERAL) && gpu.buffer_at(item.begin).is_some();
    items
        .listed()
        .iter()
        .find(is_in_buffer)
        .map_or(Ok(()), |item| {
            Err(failure(format!(
                "{item} is in a device buffer, and its region runs on the host"
            )))
        })
}

/// Defines the entry point of a construct that only moves data.
macro_rules! data_construct {
    ($name:ident, $movement:expr) => {
        unsafe extern "C" fn $name(
            program: &Program,
            _place: *const c_void,
            number: i64,
            count: i32,
            bases: *mut u64,
            begins: *const u64,
            sizes: *const u64,
            types: *const u64,
            names: *const *const c_char,
            mappers: *const c_void,
        ) {
            let arrays = Arrays {
                bases,
                begins,
                sizes,
                types,
                names,
                mappers: mappers.cast(),
            };
            // SAFETY: The program vouches for its arrays.
            unsafe { move_data(program, number, count, arrays, $movement) }
        }
    };
}

data_construct!(begin, Movement::Enter);
data_construct!(end, Movement::Exit);
data_construct!(update, Movement::Update);

#[derive(Clone, Copy)]
enum Movement {
    Enter,
    Exit,
    Update,
}

/// # Safety
///
/// As for [`Items::read`].
unsafe fn move_data(
    program: &Program,
    number: i64,
    count: i32,
    arrays: Arrays,
    movement: Movement,
) {
    program.attempt(|call| {
        let Some(device) = program.chosen(number)? else {
            return Ok(());
        };
        // SAFETY: The caller vouches for the arrays.
        let items = unsafe { read(device, count, arrays)? };
        program.with_table(device, call, |construct| match movement {
            Movement::Enter => {
                construct.enter(&items)?;
                let listed = items.listed().iter().enumerate();
                for (index, item) in listed.filter(|(_, item)| item.has(MapType::RETURN)) {
                    // SAFETY: There is a base for each item.
                    unsafe { *arrays.bases.add(index) = construct.translate_object(item) };
                }
                Ok(())
            }
            Movement::Exit => construct.exit(&items),
            Movement::Update => construct.update(&items),
        })
    });
}

extern "C" fn count_components(_: &Program, components: &mut Vec<Item>) -> i64 {
    components.len() as i64
}

unsafe extern "C" fn push_component(
    _: &Program,
    components: &mut Vec<Item>,
    base: u64,
    begin: u64,
    bytes: u64,
    map_type: u64,
    name: *const c_char,
) {
    // SAFETY: The program's names are constants.
    components.push(unsafe { Item::new(base, begin, bytes, map_type, name) });
}
