//! Platforms other than this one: their layouts are clang's, optimised code runs on them, and what
//! needs an ABI that ompir lacks is refused.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use ompir::ir::{CSignature, CType, Packing};
use ompir::llvm_text::{Options, emit};
use ompir::openmp::Program;
use ompir::opt::{O2, Runner, Take, link};
use ompir::tools::{self, Runtime, Toolchain};
use ompir::{Builder, Error, ErrorKind, Module, ModuleBuilder, Signature, Target, Type, read};
use ompir_harness::cross::{PLATFORMS, Platform};
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, tempdir, trial};

const CLANG: Tool = Tool::Clang(Llvm::V22);
const STRUCTS: usize = 500;

const NAMED: [Target; 5] = [
    Target::Wasm32,
    Target::Riscv64,
    Target::I686Linux,
    Target::X86_64MacOs,
    Target::Aarch64Windows,
];
/// Their layouts are taken from clang.
const CUSTOM: [&str; 4] = [
    "s390x-unknown-linux-gnu",
    "powerpc-unknown-linux-gnu",
    "armv7-unknown-linux-gnueabihf",
    "msp430",
];

const SCALARS: [(Type, &str); 8] = [
    (Type::I1, "_Bool"),
    (Type::I8, "char"),
    (Type::I16, "short"),
    (Type::I32, "__INT32_TYPE__"),
    (Type::I64, "long long"),
    (Type::F32, "float"),
    (Type::F64, "double"),
    (Type::PTR, "void *"),
];

pub(crate) fn trials() -> Vec<Trial> {
    let triples = NAMED.map(Target::triple).into_iter().chain(CUSTOM);
    let mut trials = Vec::from_iter(triples.map(|triple| {
        let name = format!("structs are laid out as by clang on {triple}");
        trial(name, &[CLANG], move || structs_agree(triple))
    }));
    trials.extend(PLATFORMS.map(|platform| {
        let needs = [&platform.tools()[..], &[CLANG]].concat();
        let name = format!("optimised code runs on {}", platform.triple);
        trial(name, &needs, move || optimised_code_runs(platform))
    }));
    trials.extend(PLATFORMS.map(|platform| {
        let name = format!("printf knows C's widths on {}", platform.triple);
        trial(name, &platform.tools(), move || printf_widths(platform))
    }));
    trials.extend([
        trial("what needs an ABI is refused", &[], refusals),
        trial("a known triple keeps its ABI", &[], known_triples),
        trial("offsets wrap with the pointer", &[], offsets_wrap),
        trial(
            "each system gets its own linker flags",
            &[Tool::Llc(Llvm::V22)],
            linker_flags,
        ),
    ]);
    trials
}

fn compile_c(triple: &str, source: &str) -> Outcome<String> {
    let mut clang = CLANG.command();
    clang.args(["-target", triple, "-O2", "-fno-strict-aliasing"]);
    clang.args(["-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]);
    clang.args(["-xc", "-", "-o-"]).input(source).run()
}

/// clang checks each size, alignment and offset that ompir gives.
fn structs_agree(triple: &str) -> Outcome {
    let theirs = read(&compile_c(triple, "")?)?.header.data_layout;
    let given = Target::custom(triple, &theirs.ok_or("clang states no layout")?)?;
    let mut module = Module::new(Target::from_triple(triple).unwrap_or(given));
    let (mut rng, mut source) = (Rng::with_seed(20), String::new());
    let mut records: Vec<(Type, String)> = Vec::new();
    for number in 0..STRUCTS {
        let (mut fields, mut members) = (Vec::new(), String::new());
        for index in 0..rng.usize(1..7) {
            let small = |record: &&(Type, String)| module.size_of(record.0) < 100;
            let inner = rng
                .choice(&records)
                .filter(small)
                .filter(|_| rng.u8(..4) == 0);
            let scalar = SCALARS[rng.usize(..SCALARS.len())];
            let (ty, name) = inner.map_or(scalar, |record| (record.0, &record.1));
            let len = (rng.u8(..4) == 0).then(|| rng.u64(1..6));
            let subscript = len.map_or(String::new(), |len| format!("[{len}]"));
            write!(members, " {name} f{index}{subscript};")?;
            fields.push(len.map_or(ty, |len| module.array_type(ty, len)));
        }
        let count = fields.len() as u64;
        let (ty, keyword, attribute) = match rng.u8(..8) {
            0 => (
                module.union_type(&format!("s{number}"), fields),
                "union",
                "",
            ),
            1 => {
                let ty = module.struct_type_with(None, fields, Packing::Packed);
                (ty, "struct", "__attribute__((packed))")
            }
            _ => (module.struct_type(fields), "struct", ""),
        };
        let name = format!("{keyword} s{number}");
        writeln!(source, "{name} {{{members} }} {attribute};")?;
        let mut facts = vec![
            (format!("sizeof({name})"), module.size_of(ty)),
            (format!("_Alignof({name})"), module.align_of(ty).bytes()),
        ];
        for index in (0..count).filter(|_| keyword == "struct") {
            let offset = module.offset_of(ty, index).ok_or("no such field")?;
            facts.push((format!("__builtin_offsetof({name}, f{index})"), offset));
        }
        for (question, answer) in facts {
            writeln!(source, "_Static_assert({question} == {answer}, \"\");")?;
        }
        records.push((ty, name));
    }
    compile_c(triple, &source).map(drop)
}

fn optimised_code_runs(platform: Platform) -> Outcome {
    let original = compile_c(platform.triple, include_str!("inputs/punning.c"))?;
    let mut module = read(&original)?;
    Runner::new().verify_each(true).run(&mut module, O2)?;
    let optimised = emit(&module.finish()?, &Options::default())?;
    for gone in ["@constant ", "@record ", "@text ", "alloca i64"] {
        assert!(original.contains(gone), "no `{gone}` in:\n{original}");
        assert!(!optimised.contains(gone), "`{gone}` in:\n{optimised}");
    }
    let expected = platform.run(&original)?;
    assert_eq!(expected.lines().count(), 15);
    assert_eq!(platform.run(&optimised)?, expected);
    Ok(())
}

fn printf_widths(platform: Platform) -> Outcome {
    let known = Target::from_triple(platform.triple).map(Target::data_layout);
    let layout = platform.layout.or(known).ok_or("no layout")?;
    let mut module = Module::new(Target::custom(platform.triple, layout)?);
    let main = module.declare_function("main", Signature::new(Type::I32, []));
    module.define(main, |b| {
        let numbers = [-1, 2, -3, 1 << 40, -5].map(|number| b.int(Type::I64, number));
        b.printf("%ld %zu %td %lld %d\n", &numbers);
        b.ret(0);
    });
    let text = emit(&module.finish()?, &Options::default())?;
    assert_eq!(platform.run(&text)?, "-1 2 -3 1099511627776 -5\n");
    Ok(())
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, kind: ErrorKind, parts: &[&str]) {
    let error = outcome.map(drop).expect_err("it is accepted");
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.message().contains(part), "{error}");
    }
}

fn calling_c(target: Target) -> Result<String, Error> {
    let mut module = Module::new(target);
    let caller = module.declare_function("caller", Signature::new(Type::I32, []));
    module.define(caller, |b| {
        let result = b.call_c("rand", &CSignature::new(CType::INT, []), &[]);
        b.ret(result);
    });
    emit(&module.finish()?, &Options::default())
}

fn refusals() -> Outcome {
    use ErrorKind::{Invalid, Link, Syntax, Unsupported};
    let mips = Target::custom("mips-linux-gnu", "E-p:32:32-i64:64")?;
    for target in [Target::Wasm32, Target::Riscv64, Target::I686Linux, mips] {
        let triple = target.triple();
        assert_refused(calling_c(target), Unsupported, &["C ABI", triple]);
        let program = Program::new("p", target);
        assert_refused(program.host_module(&[]), Unsupported, &["OpenMP", triple]);
    }
    let mut module = read("target triple = \"wasm32\" declare i32 @omp_get_thread_num()")?;
    let optimised = Runner::new().run(&mut module, &[ompir::openmp::OPENMP_OPT]);
    assert_refused(optimised, Unsupported, &["OpenMP", "wasm32"]);

    for (triple, layout, kind, part) in [
        ("", "e", Syntax, "not a triple"),
        ("mips\"", "e", Syntax, "not a triple"),
        ("mips", "", Syntax, "malformed"),
        ("mips", "E-p:32:24", Syntax, "`p:32:24`"),
        ("avr", "e-P1-p:16:8", Unsupported, "`P1`"),
        ("cheri", "e-p200:128:128:128:64", Unsupported, "`p200:128"),
        ("wasm32-wasi", "e-i64:64-i128:128", Invalid, "`p:32:32`"),
    ] {
        assert_refused(Target::custom(triple, layout), kind, &[part]);
    }

    let linked = |first, second| link(&mut read(first)?, &read(second)?, Take::Everything);
    let [big, little] = ["target datalayout = \"E\"", "target datalayout = \"e\""];
    assert_refused(linked(big, little), Link, &["byte order"]);
    let triples = ["target triple = \"mips\"", "target triple = \"wasm32\""];
    assert_refused(linked(triples[0], triples[1]), Link, &["mips", "wasm32"]);
    Ok(())
}

fn known_triples() -> Outcome {
    let musl = "x86_64-unknown-linux-musl";
    let text = calling_c(Target::custom(musl, Target::X86_64Linux.data_layout())?)?;
    assert!(
        text.contains(musl) && text.contains("target datalayout"),
        "{text}"
    );
    assert_eq!(read(&text)?.target(), Some(Target::X86_64Linux));

    let mips = Target::custom("mips-linux-gnu", "E-p:32:32-i64:64")?;
    let text = emit(&Module::new(mips).finish()?, &Options::default())?;
    assert_eq!(read(&text)?.target(), Some(mips));
    Ok(())
}

/// An offset of 2 to the width of a pointer leads back to the same place.
fn offsets_wrap() -> Outcome {
    for bits in [16, 32] {
        let around = 1_u64 << bits;
        let mut module = read(&format!(
            "target datalayout = \"E-p:{bits}:{bits}\"  @g = global i8 0
             define i1 @same() {{
               %same = icmp eq ptr @g, getelementptr (i8, ptr @g, i64 {around})
               ret i1 %same }}
             define i8 @overwritten(ptr %p) {{
               %q = getelementptr i8, ptr %p, i64 {around}
               store i8 1, ptr %p  store i8 2, ptr %q
               %x = load i8, ptr %p  ret i8 %x }}"
        ))?;
        let gvn = ompir::opt::passes().find(|pass| pass.name() == "gvn");
        Runner::new().run(&mut module, &[*gvn.ok_or("no gvn")?])?;
        Runner::new().run(&mut module, O2)?;
        let text = emit(&module.finish()?, &Options::default())?;
        assert!(
            text.contains("ret i1 true") && text.contains("ret i8 2"),
            "{text}"
        );
    }
    Ok(())
}

/// The linker here is a script that writes its flags to the output.
fn linker_flags() -> Outcome {
    let folder = tempdir()?;
    let (linker, output) = (folder.path().join("cc"), folder.path().join("out"));
    fs::write(
        &linker,
        "#!/bin/sh\nfor last; do :; done\necho \"$@\" >\"$last\"\n",
    )?;
    fs::set_permissions(&linker, fs::Permissions::from_mode(0o755))?;
    fs::write(folder.path().join("libomp.so"), "")?;
    let toolchain = Toolchain::new()
        .opt_level(ompir::OptLevel::O0)
        .with_path(tools::Tool::Cc, linker)
        .with_path(tools::Tool::OpenMpLibraries, folder.path());
    let flags_in = |line: &str| {
        let is_fixed = |word: &&str| !word.contains('/') && !matches!(*word, "-o" | "-Xlinker");
        Vec::from_iter(line.split_whitespace().filter(is_fixed)).join(" ")
    };
    for (target, shared, executable) in [
        (
            Target::X86_64Linux,
            "-shared -Wl,-Bsymbolic -lm",
            "-lomp -rpath -lm",
        ),
        (
            Target::X86_64MacOs,
            "-dynamiclib -Wl,-undefined,dynamic_lookup",
            "-lomp -rpath",
        ),
        (Target::Aarch64Windows, "-shared", "-lomp"),
    ] {
        let text = calling_c(target)?;
        let said = String::from_utf8(toolchain.shared_object(&text)?)?;
        assert_eq!(flags_in(&said), shared);
        toolchain.executable(&[&text], Runtime::OpenMp, &output)?;
        assert_eq!(flags_in(&fs::read_to_string(&output)?), executable);
    }
    Ok(())
}
