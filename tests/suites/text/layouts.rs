//! A stated data layout decides sizes and alignments as it does for LLVM, or is refused.

use ompir::llvm_text::LlvmVersion;
use ompir::opt::{O2, Runner};
use ompir::{Arch, Compiler, Error, Module, Target, read};
use ompir_harness::text::reprint;
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, trial};

const LAYOUTS: [&str; 6] = [
    "e-m:e-p:32:32-p270:32:32-i128:128-f64:32:64-f80:32-n8:16:32-S128",
    "E-m:e-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64",
    "e-p:16:8-i16:8-i32:8-i64:8-f32:8-f64:8-n8-a:8",
    "e-a:64-p3:32:16-i32:64",
    "e-p3:32:32-p4:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64",
    Target::Amdgcn.data_layout(),
];

const TYPES: [&str; 18] = [
    "i1",
    "i24",
    "i64",
    "i128",
    "i200",
    "half",
    "double",
    "x86_fp80",
    "fp128",
    "ptr",
    "ptr addrspace(3)",
    "ptr addrspace(7)",
    "<3 x i32>",
    "<2 x ptr>",
    "[3 x i16]",
    "{ i8 }",
    "{ i8, double, ptr addrspace(3), i8 }",
    "<{ i8, { i64, i8 } }>",
];

/// For each type, a load that states no alignment, and a function that gives its size.
fn agrees_with_llvm(layout: &str) -> Outcome {
    let define = |(index, ty)| {
        format!(
            "@g{index} = external global {ty}
             define i64 @f{index}(ptr %p) {{ %x = load volatile {ty}, ptr %p
               ret i64 ptrtoint (ptr getelementptr ({ty}, ptr null, i32 1) to i64) }}\n"
        )
    };
    let functions: String = TYPES.into_iter().enumerate().map(define).collect();
    let text = format!("target datalayout = \"{layout}\"\n{functions}");
    let theirs = Tool::Opt(Llvm::V22)
        .command()
        .args(["-S", "-passes=instcombine"])
        .input(&text)
        .run()?;
    let numbers_after = |text: &str, marker: &str| -> Vec<u64> {
        let lines = text.lines().filter_map(|line| line.split_once(marker));
        lines
            .filter_map(|(_, number)| number.parse().ok())
            .collect()
    };
    let ours = reprint(&text, LlvmVersion::V22)?;
    assert_eq!(
        numbers_after(&ours, "%p, align "),
        numbers_after(&theirs, "%p, align ")
    );
    let module = read(&text)?;
    let sizes: Vec<u64> = module
        .globals()
        .map(|global| module.size_of(module[global].ty))
        .collect();
    assert_eq!(sizes, numbers_after(&theirs, "ret i64 "));
    Ok(())
}

fn open_layouts_promise_least() -> Outcome {
    for (header, ty, align) in [
        ("target triple = \"armv7-unknown-linux-gnu\"", "double", 1),
        ("target triple = \"i686-unknown-linux-gnu\"", "double", 4),
        ("target triple = \"x86_64-unknown-linux-gnux32\"", "ptr", 1),
        ("", "ptr addrspace(3)", 4),
        ("", "i128", 8),
        ("target datalayout = \"\"", "double", 8),
    ] {
        let text =
            format!("{header}\ndefine void @f(ptr %p) {{ %x = load {ty}, ptr %p  ret void }}");
        let printed = reprint(&text, LlvmVersion::V19)?;
        assert!(
            printed.contains(&format!("%p, align {align}\n")),
            "{printed}"
        );
    }
    Ok(())
}

#[track_caller]
fn assert_names<T>(outcome: Result<T, Error>, part: &str) {
    let error = outcome.map(drop).expect_err("it is accepted");
    assert!(error.message().contains(part), "{error}");
}

fn refusals() -> Outcome {
    let with =
        |layout: &str, code: &str| read(&format!("target datalayout = \"{layout}\"\n{code}"));
    assert_names(with("e-i32:24", ""), "`i32:24`");
    for (layout, arch, part) in [
        ("e", Arch::SM_80, "`i64:32`"),
        ("E-i64:64", Arch::SM_80, "`E`"),
        ("e-p:32:32-i64:64", Arch::SM_80, "`p:32:32`"),
        ("e-p3:64:64:64:32-i64:64", Arch::SM_80, "`p3:64:64:64:32`"),
        ("e-p2:32:32-i64:64", Arch::GFX942, "`p3:64:64`"),
    ] {
        assert_names(Compiler::new(arch).compile(with(layout, "")?), part);
    }
    let optimise = |layout, code| Runner::new().run(&mut with(layout, code)?, O2);
    assert_names(optimise("E-p:64:64:64:32", ""), "`p:64:64:64:32`");
    assert_names(optimise("e-P1-p:16:8", "target triple = \"avr\""), "`P1`");
    assert_names(optimise("", "target triple = \"avr\""), "data layout");

    let for_llc = |ty: &str| {
        let code = format!("@s = addrspace(3) global i8 undef  @g = global {ty} zeroinitializer");
        Compiler::new(Arch::SM_80).compile_for_llc(with("e-p3:32:32-i64:64-i128:128", &code)?)
    };
    for_llc("{ ptr, i32 }")?;
    assert_names(for_llc("{ ptr addrspace(3), i32 }"), "ptr addrspace(3)");
    Ok(())
}

/// Stored text opens whatever its layout, and nothing is computed from one that is not honoured.
fn a_refused_layout_is_printed_again() -> Outcome {
    for (triple, layout, arch, part) in [
        ("nvptx64-nvidia-cuda", "e", Some(Arch::SM_80), "`i64:32`"),
        (
            "nvptx64-nvidia-cuda",
            "e-p1:32:32-i64:64",
            Some(Arch::SM_80),
            "`p1:32:32`",
        ),
        (
            "amdgcn-amd-amdhsa",
            "e-i64:64",
            Some(Arch::GFX942),
            "`p2:64:64`",
        ),
        ("x86_64-unknown-linux-gnu", "E-i64:64", None, "`E`"),
    ] {
        let header = format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n");
        let text = format!("{header}define void @f(ptr %p) {{ store i64 1, ptr %p  ret void }}");
        let printed = ompir::llvm_text::emit(&read(&text)?.finish()?, &Default::default())?;
        assert!(
            printed.contains(&header) && printed.contains("store i64 1"),
            "{printed}"
        );
        assert_names(Runner::new().run(&mut read(&text)?, O2), part);
        if let Some(arch) = arch {
            assert_names(Compiler::new(arch).compile(read(&text)?), part);
            assert_names(Compiler::new(arch).compile_for_llc(read(&text)?), part);
        }
    }
    Ok(())
}

fn a_header_cannot_contradict_the_target() -> Outcome {
    let finish = |triple: &str, layout: &str| {
        let mut module = Module::new(Target::X86_64Linux);
        (module.header.triple, module.header.data_layout) =
            (Some(triple.into()), Some(layout.into()));
        module.finish()
    };
    finish(
        "x86_64-unknown-linux-musl",
        "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    )?;
    assert_names(finish("wasm32-unknown-unknown", ""), "wasm32");
    assert_names(
        finish("x86_64-pc-linux-gnu", "e-p:32:32-i64:64"),
        "`p:32:32`",
    );
    assert_names(
        finish("x86_64-pc-linux-gnu", "e-i64:64-i128:128-i256:256"),
        "`i256:256`",
    );

    let edited = |mut module: Module, triple: Option<&str>, layout: Option<&str>| {
        module.header.triple = triple.map(Into::into);
        module.header.data_layout = layout.map(Into::into);
        module.finish()
    };
    let open = Module::without_target;
    edited(open(), Some("aarch64-linux-gnu"), None)?;
    assert_names(edited(open(), Some("wasm32"), None), "`p:32:32`");
    assert_names(
        edited(open(), Some("wasm32"), Some("e-i64:64-i128:128")),
        "`p:32:32`",
    );
    assert_names(edited(open(), Some("mips-linux-gnu"), None), "mips");
    assert_names(edited(open(), None, Some("E-i64:64-i128:128")), "`E`");
    assert_names(
        edited(read("target datalayout = \"E\"")?, None, None),
        "`E`",
    );
    let mips = || Target::custom("mips-linux-gnu", "E-p:32:32-i64:64").map(Module::new);
    edited(mips()?, Some("mips-linux-gnu"), None)?;
    assert_names(edited(mips()?, Some("mipsel-linux-gnu"), None), "mipsel");
    assert_names(edited(mips()?, None, Some("e-p:32:32-i64:64")), "`e`");
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let judged = LAYOUTS.map(|layout| {
        trial(layout, &[Tool::Opt(Llvm::V22)], move || {
            agrees_with_llvm(layout)
        })
    });
    let others = [
        trial(
            "open layouts promise least",
            &[],
            open_layouts_promise_least,
        ),
        trial("refusals", &[], refusals),
        trial(
            "a refused layout is printed again",
            &[],
            a_refused_layout_is_printed_again,
        ),
        trial(
            "a header cannot contradict the target",
            &[],
            a_header_cannot_contradict_the_target,
        ),
    ];
    judged.into_iter().chain(others).collect()
}
