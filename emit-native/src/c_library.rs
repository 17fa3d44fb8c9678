//! Looks names up in the host's C library, its maths library and its compiler's helpers.

use std::ffi::c_void;
use std::sync::LazyLock;

use libloading::Library;

/// What a Rust program need not have loaded. Windows has `printf` as a symbol only in `msvcrt`.
const LIBRARIES: &[&str] = if cfg!(windows) {
    &["ucrtbase.dll", "msvcrt.dll", "kernel32.dll"]
} else if cfg!(target_os = "linux") {
    &["libm.so.6", "libgcc_s.so.1"]
} else {
    &[]
};

/// The process comes first, so that its own `malloc` and `stdout` are the ones in use.
static SEARCHED: LazyLock<Vec<Library>> = LazyLock::new(|| {
    #[cfg(unix)]
    let process = Some(libloading::os::unix::Library::this().into());
    #[cfg(not(unix))]
    let process = None;
    // SAFETY: these are the system's own libraries, which any program may load.
    let open = |&name: &&str| unsafe { Library::new(name) }.ok();
    process
        .into_iter()
        .chain(LIBRARIES.iter().filter_map(open))
        .collect()
});

pub(crate) fn find(name: &str) -> Option<usize> {
    // This mark says that the name is spelled as in an object file.
    let name = match name.strip_prefix('\u{1}') {
        Some(exact) if cfg!(target_os = "macos") => exact.strip_prefix('_')?,
        Some(exact) => exact,
        None => name,
    };
    let in_library = |library: &Library| {
        // SAFETY: only the address is taken, and the library is never closed.
        let symbol = unsafe { library.get::<*mut c_void>(name) }.ok()?;
        Some(symbol.expose_provenance()).filter(|&address| address != 0)
    };
    SEARCHED
        .iter()
        .find_map(in_library)
        .or_else(|| linked_statically(name))
}

/// What glibc before 2.33 gives to each program, and not from its shared object.
#[cfg(target_os = "linux")]
fn linked_statically(name: &str) -> Option<usize> {
    let function = match name {
        "stat" | "stat64" => libc::stat as *const (),
        "fstat" | "fstat64" => libc::fstat as *const (),
        "lstat" | "lstat64" => libc::lstat as *const (),
        "fstatat" | "fstatat64" => libc::fstatat as *const (),
        "mknod" => libc::mknod as *const (),
        "mknodat" => libc::mknodat as *const (),
        _ => return None,
    };
    Some(function.expose_provenance())
}

#[cfg(not(target_os = "linux"))]
fn linked_statically(_: &str) -> Option<usize> {
    None
}
