//! What only the operating system knows. Threads are bound on Linux alone.

/// A level of the machine at which processors form places.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Unit {
    Thread,
    Core,
    LastLevelCache,
    NumaDomain,
    Socket,
}

/// The processors that the calling thread may run on, if the system says.
pub(super) fn allowed_processors() -> Vec<u32> {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros are an empty set, the size is the set's, and the numbers are within it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        let all = 0..libc::CPU_SETSIZE as u32;
        all.filter(|&it| libc::CPU_ISSET(it as usize, &set))
            .collect()
    }
    #[cfg(not(target_os = "linux"))]
    Vec::new()
}

/// `processors` must be among the [allowed](allowed_processors) ones.
pub(super) fn bind_thread(processors: &[u32]) {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros are an empty set, the size is the set's, and `CPU_SET` checks its index.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        for &processor in processors {
            libc::CPU_SET(processor as usize, &mut set);
        }
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = processors;
}

/// A text that is the same for all processors in one `unit`.
pub(super) fn unit_of(processor: u32, unit: Unit) -> Option<String> {
    let folder = format!("/sys/devices/system/cpu/cpu{processor}");
    let read = |file: &str| std::fs::read_to_string(format!("{folder}/{file}")).ok();
    match unit {
        Unit::Thread => Some(processor.to_string()),
        Unit::Core => read("topology/thread_siblings_list"),
        Unit::Socket => read("topology/physical_package_id"),
        Unit::LastLevelCache => (0..8)
            .rev()
            .find_map(|index| read(&format!("cache/index{index}/shared_cpu_list"))),
        Unit::NumaDomain => (std::fs::read_dir(&folder).ok()?.flatten())
            .filter_map(|entry| entry.file_name().into_string().ok())
            .find(|name| name.starts_with("node")),
    }
}

/// The stack that libomp gives a worker: as much as the process's first thread has, within reason.
pub(super) fn default_stack_size() -> usize {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: it writes only to `limit`.
        if unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) } == 0 {
            return limit.rlim_cur.clamp(1 << 20, 64 << 20) as usize;
        }
    }
    4 << 20
}

pub(super) fn host_name() -> String {
    #[cfg(unix)]
    {
        let mut name = [0_u8; 256];
        // SAFETY: it writes no more than it is told to, which leaves a final zero.
        unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
        let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default();
        name.to_string_lossy().into_owned()
    }
    #[cfg(not(unix))]
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
