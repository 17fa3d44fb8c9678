//! What must be known of clang's and flang's flags and files.

use super::{Goal, Kind};

/// Flags whose value is the next word, which might else pass for a file or a flag.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "--arch", "--keep", "-o", "--output", "-x", "--language",
    "-D", "-U", "-I", "-include", "-include-pch", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "-iprefix",
    "-iwithprefix", "-iwithprefixbefore", "-cxx-isystem", "-ivfsoverlay", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics",
    "-L", "-l", "-u", "-e", "-T", "-z", "-rpath", "-B", "-target", "--sysroot", "--config", "--param", "-resource-dir", "-dumpdir",
    "-J", "-module-dir", "-fintrinsic-modules-path", "-mllvm", "-mmlir",
];

/// The starts of the flags that only flang has.
#[rustfmt::skip]
const FORTRAN_ONLY: &[&str] = &[
    "-J", "-module-dir", "-fintrinsic-modules-path", "-fhermetic-module-files", "-cpp", "-nocpp", "-std=f", "-Xflang", "-mmlir",
    "-ffree-form", "-ffixed-form", "-ffixed-line-length", "-fdefault-real", "-fdefault-double", "-fdefault-integer", "-flarge-sizes",
    "-fbackslash", "-fimplicit-none", "-fconvert=", "-flogical-abbreviations", "-fxor-operator", "-falternative-parameter-statement",
    "-fstack-arrays", "-frepack-arrays", "-frealloc-lhs", "-funderscoring", "-fautomatic", "-fsave-main-program", "-finit-global-zero",
    "-fdo-concurrent-to-openmp", "-fversion-loops-for-stride", "-static-libflangrt", "-shared-libflangrt",
];

/// The starts of the flags that flang shares with clang, and needs in order to compile.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "-D", "-U", "-I", "-O", "-g", "-fPIC", "-fpic", "-fPIE", "-fpie", "-march=", "-mcpu=", "-mtune=", "-ffast-math", "-ffp-contract=",
    "-fopenmp-version=", "-fopenmp-force-usm", "-fopenmp-assume-", "-emit-llvm", "--offload-host-only", "--offload-device-only",
];

pub(super) fn takes_value(flag: &str) -> bool {
    // Such as `-Xlinker`, `-Xclang` and `-Xarch_host`.
    WITH_VALUE.contains(&flag) || (flag.starts_with("-X") && flag.len() > 2)
}

pub(super) fn is_fortran_only(flag: &str) -> bool {
    let positive = flag.replacen("-fno-", "-f", 1);
    FORTRAN_ONLY.iter().any(|start| positive.starts_with(start))
}

/// Whether flang gets `flag` from a command that also has C or C++.
pub(super) fn suits_flang(flag: &str) -> bool {
    is_fortran_only(flag)
        || COMMON.iter().any(|start| flag.starts_with(start))
        || matches!(flag, "-c" | "-S" | "-v" | "-w" | "-Werror")
}

/// Whether `flag` asks for offloading, which `--arch` has seen to.
pub(super) fn is_implied(flag: &str) -> bool {
    matches!(flag, "-fopenmp" | "-fopenmp=libomp")
        || flag.starts_with("-fopenmp-targets=")
        || flag.starts_with("-foffload-lto")
}

/// The chips that a flag for clang's own offloading names.
pub(super) fn chips_in<'a>(flag: &'a str, value: Option<&'a str>) -> Option<&'a str> {
    match value.filter(|_| flag.starts_with("-Xopenmp-target")) {
        Some(value) => (value.strip_prefix("-march=")).or(value.strip_prefix("--offload-arch=")),
        None => flag.strip_prefix("--offload-arch="),
    }
}

pub(super) fn goal_of(flag: &str) -> Goal {
    match flag {
        "-h" | "--help" => Goal::Help,
        "-c" | "-S" => Goal::Compile,
        "-E" | "-M" | "-MM" | "-fsyntax-only" | "--analyze" | "-###" | "--version" => Goal::Answer,
        "-dumpversion" | "-dumpmachine" => Goal::Answer,
        _ if flag.trim_start_matches('-').starts_with("print-") => Goal::Answer,
        _ => Goal::Link,
    }
}

pub(super) fn kind_of_language(language: &str) -> Kind {
    match language {
        "c" | "c++" | "cpp-output" | "c++-cpp-output" => Kind::C,
        "f95" | "f95-cpp-input" | "f77" | "f77-cpp-input" => Kind::Fortran,
        _ => Kind::HostOnly,
    }
}

pub(super) fn kind_of_extension(extension: &str) -> Kind {
    match &*extension.to_ascii_lowercase() {
        "c" | "i" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "ii" => Kind::C,
        "f" | "for" | "fpp" | "f90" | "f95" | "f03" | "f08" | "fi" => Kind::Fortran,
        "s" | "ll" | "bc" | "h" | "hh" | "hpp" | "hxx" => Kind::HostOnly,
        _ => Kind::ForLinker,
    }
}
