//! The attributes, annotations and module flags that change what NVIDIA code means.

use ompir::llvm_text::{self, LlvmVersion};
use ompir::{Arch, Compiler, OptLevel};
use ompir_harness::offload::DeviceCode;
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, trial};
use ompir_simulator::{Device, FaultKind, Launch};

use crate::route::ptxas;

const TRIPLE: &str = "target triple = \"nvptx64-nvidia-cuda\"\n";

fn compile(level: OptLevel, source: &str) -> Outcome<String> {
    let compiler = Compiler::new(Arch::SM_90).opt_level(level);
    let text = compiler.compile(ompir::read(source)?)?.assembly;
    ptxas(Arch::SM_90, &text)?;
    Ok(text)
}

fn load(text: &str) -> Outcome<Device> {
    Ok(DeviceCode::assemble("sm_90", text)?.load()?)
}

/// Checks the words that one thread of `@k` leaves, at both levels, in a buffer that held `first`.
fn check_words(source: &str, first: &[u32], wanted: &[u32]) -> Outcome {
    for level in [OptLevel::O0, OptLevel::O2] {
        let mut device = load(&compile(level, source)?)?;
        let words = device.upload(first);
        device.launch("k", &Launch::new(1, 1).argument(words).dynamic_shared(64))?;
        assert_eq!(
            device.download::<u32>(words, wanted.len())?,
            wanted,
            "{level:?}"
        );
    }
    Ok(())
}

/// The directives between the parameters and the body of the only kernel.
fn directives(text: &str) -> Vec<&str> {
    let lines = text.lines().skip_while(|line| !line.contains(".entry"));
    lines
        .skip(1)
        .take_while(|line| !line.starts_with('{'))
        .filter(|line| line.starts_with('.'))
        .map(|line| line.split("//").next().unwrap_or(line).trim())
        .collect()
}

/// Each set of bounds as attributes, as annotations, and as PTX.
const BOUNDS: [(&str, &str, &[&str]); 6] = [
    (
        r#""nvvm.maxntid"="16,16" "nvvm.minctasm"="4" "nvvm.maxnreg"="40""#,
        r#"!"maxntidx", i32 16, !"maxntidy", i32 16, !"minctasm", i32 4, !"maxnreg", i32 40"#,
        &[".maxntid 256", ".minnctapersm 4", ".maxnreg 40"],
    ),
    (
        r#""nvvm.reqntid"="32,1,2" "nvvm.cluster_dim"="2,1,3""#,
        r#"!"reqntidz", i32 2, !"reqntidx", i32 32, !"cluster_dim_x", i32 2, !"cluster_dim_z", i32 3"#,
        &[
            ".reqntid 32, 1, 2",
            ".explicitcluster",
            ".reqnctapercluster 2, 1, 3",
        ],
    ),
    (
        r#""nvvm.reqntid"="1,4" "nvvm.maxntid"="64""#,
        r#"!"reqntidy", i32 4, !"maxntidx", i32 64"#,
        &[".reqntid 1, 4"],
    ),
    (
        r#""nvvm.maxclusterrank"="4""#,
        r#"!"cluster_max_blocks", i32 4"#,
        &[".maxclusterrank 4"],
    ),
    (
        r#""nvvm.cluster_dim"="0,0,0""#,
        r#"!"cluster_dim_x", i32 0"#,
        &[".explicitcluster"],
    ),
    (
        r#""nvvm.cluster_dim"="2" "nvvm.maxclusterrank"="4""#,
        r#"!"cluster_dim_x", i32 2, !"maxclusterrank", i32 4"#,
        &[".explicitcluster", ".reqnctapercluster 2"],
    ),
];

fn with_attributes(attributes: &str) -> String {
    format!("{TRIPLE}define ptx_kernel void @k() {attributes} {{ ret void }}")
}

/// Both spellings reach PTX, also by way of the text for each LLVM, where `llc` reads them alike.
fn bounds_survive() -> Outcome {
    use LlvmVersion::{V19, V20, V21, V22};
    for (attributes, annotations, wanted) in BOUNDS {
        let annotated = format!(
            "{TRIPLE}define void @k() {{ ret void }}
             !nvvm.annotations = !{{!0}}  !0 = !{{ptr @k, !\"kernel\", i32 1, {annotations}}}"
        );
        for source in [with_attributes(attributes), annotated] {
            assert_eq!(directives(&compile(OptLevel::O2, &source)?), wanted);
            let for_llc = Compiler::new(Arch::SM_90).compile_for_llc(ompir::read(&source)?)?;
            for version in [V19, V20, V21, V22] {
                let text =
                    llvm_text::emit(&for_llc.module, &llvm_text::Options::for_version(version))?;
                let again = Compiler::new(Arch::SM_90).compile(ompir::read(&text)?)?;
                assert_eq!(directives(&again.assembly), wanted, "{text}");
                if matches!(version, V19 | V22) {
                    let theirs = Tool::Llc(Llvm::V22)
                        .command()
                        .arg("-mcpu=sm_90")
                        .input(&text)
                        .run()?;
                    assert_eq!(directives(&theirs), wanted, "{text}");
                }
            }
        }
    }
    Ok(())
}

fn bounds_bind_launches() -> Outcome {
    let source =
        with_attributes(r#""nvvm.reqntid"="640" "nvvm.maxnreg"="128" "nvvm.cluster_dim"="2""#);
    let mut module = ompir::read(&source)?;
    module.set_arch(Arch::SM_90)?;
    let assembly = ompir_emit_ptx::emit(crate::route::bound(module)?, &Default::default())?;
    let kernel = &assembly.kernels[0];
    assert_eq!(
        (
            kernel.max_threads,
            kernel.required_block,
            kernel.max_registers,
            kernel.cluster
        ),
        (Some(640), Some([640, 1, 1]), Some(96), Some([2, 1, 1]))
    );
    let mut device = load(&assembly.text)?;
    device.launch("k", &Launch::new(4, 640))?;
    for launch in [Launch::new(4, 320), Launch::new(3, 640)] {
        assert_eq!(
            device.launch("k", &launch).unwrap_err().kind(),
            FaultKind::InvalidLaunch
        );
    }
    let as_asked = assembly.text.replace(".maxnreg 96", ".maxnreg 128");
    assert!(load(&as_asked)?.launch("k", &Launch::new(4, 640)).is_err());
    Ok(())
}

fn denormals() -> Outcome {
    let source = |mode: &str| {
        let results = [
            "fadd float %tiny, %tiny",
            "fmul float %least, 0.5",
            "fdiv float %tiny, %least",
            "call float @llvm.sqrt.f32(float %tiny)",
            "call float @llvm.ceil.f32(float %tiny)",
            "call float @llvm.maximum.f32(float %tiny, float -1.0)",
            "select i1 %positive, float 1.0, float 0.0",
            "fptrunc double %scaled to float",
            "fneg float %tiny",
            "call float @exact(float %tiny)",
        ];
        let store = |(n, result)| {
            format!(
                "%r{n} = {result}  %p{n} = getelementptr float, ptr %p, i32 {n}  store float %r{n}, ptr %p{n}\n"
            )
        };
        format!(
            "define internal float @exact(float %x) {{ %y = fadd float %x, %x  ret float %y }}
             define ptx_kernel void @k(ptr %p) {mode} {{
               %tiny = load float, ptr %p  %q = getelementptr float, ptr %p, i32 1  %least = load float, ptr %q
               %positive = fcmp ogt float %tiny, 0.0
               %wide = fpext float %tiny to double  %scaled = fmul double %wide, 4.0
               {} ret void }}",
            results.into_iter().enumerate().map(store).collect::<String>()
        )
    };
    let (tiny, least) = (f32::MIN_POSITIVE / 4.0, f32::MIN_POSITIVE);
    let mut first = [0; 10];
    first[..2].copy_from_slice(&[tiny, least].map(f32::to_bits));
    let kept = [
        2.0 * tiny,
        least / 2.0,
        0.25,
        tiny.sqrt(),
        1.0,
        tiny,
        1.0,
        least,
        -tiny,
        2.0 * tiny,
    ];
    let flushed = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -tiny, 2.0 * tiny];
    for (mode, wanted) in [
        ("", kept),
        (
            r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#,
            flushed,
        ),
        (r#""denormal-fp-math"="preserve-sign""#, flushed),
        (
            r#""denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee,ieee""#,
            kept,
        ),
    ] {
        check_words(&source(mode), &first, &wanted.map(f32::to_bits))?;
    }
    Ok(())
}

fn module_assembly() -> Outcome {
    let source = r#"module asm ".global .b32 counter = 41;"
        define ptx_kernel void @k(ptr %p) {
          %v = call i32 asm sideeffect "ld.global.b32 $0, [counter];", "=r"()
          store i32 %v, ptr %p  ret void }"#;
    check_words(source, &[0], &[41])
}

fn dynamic_shared_alignment() -> Outcome {
    let source = "@loose = external addrspace(3) global [0 x i8]
        @strict = external addrspace(3) global [0 x i8], align 1024
        define ptx_kernel void @k(ptr %p) {
          store volatile i32 ptrtoint (ptr addrspace(3) @strict to i32), ptr addrspace(3) @loose
          %address = load volatile i32, ptr addrspace(3) @strict
          %low = and i32 %address, 1023  store i32 %low, ptr %p  ret void }";
    check_words(source, &[7], &[0])
}

fn weak_references() -> Outcome {
    let source = "declare extern_weak i32 @hook()  declare extern_weak ptr @malloc(i64)
        @setting = extern_weak global i32  @table = global ptr @hook
        define ptx_kernel void @k(ptr %p) {
          %hook = load ptr, ptr @table  %has = icmp ne ptr %hook, null  br i1 %has, label %call, label %end
        call: %given = call i32 @hook()  br label %end
        end: %value = phi i32 [%given, %call], [10, %0]
          %no_setting = icmp eq ptr @setting, null  %one = zext i1 %no_setting to i32
          %block = call ptr @malloc(i64 4)  store volatile i32 %value, ptr %block  %back = load volatile i32, ptr %block
          %sum = add i32 %back, %one  store i32 %sum, ptr %p  ret void }";
    check_words(source, &[0], &[11])
}

fn reflection() -> Outcome {
    let source = r#"@arch = private constant [12 x i8] c"__CUDA_ARCH\00"
        @ftz = private addrspace(4) constant [11 x i8] c"__CUDA_FTZ\00"
        declare i32 @__nvvm_reflect(ptr)
        define ptx_kernel void @k(ptr %p) {
          %arch = call i32 @__nvvm_reflect(ptr @arch)
          %ftz = call i32 @__nvvm_reflect(ptr addrspacecast (ptr addrspace(4) @ftz to ptr))
          %sum = add i32 %arch, %ftz  store i32 %sum, ptr %p  ret void }
        !llvm.module.flags = !{!0}  !0 = !{i32 4, !"nvvm-reflect-ftz", i32 1}"#;
    check_words(source, &[0], &[901])
}

fn managed_variables() -> Outcome {
    let source = r#"@m = global i32 5  @plain = global i32 6
        define ptx_kernel void @k(ptr %p) { %v = load i32, ptr @m  store i32 %v, ptr %p  ret void }
        !nvvm.annotations = !{!0}  !0 = !{ptr @m, !"managed", i32 1}"#;
    let text = compile(OptLevel::O2, source)?;
    let managed: Vec<&str> = text
        .lines()
        .filter(|line| line.contains(".managed"))
        .collect();
    assert_eq!(
        managed,
        [".visible .global .attribute(.managed) .align 4 .u8 m[4] = {5, 0, 0, 0};"]
    );
    check_words(source, &[0], &[5])
}

fn used_variables() -> Outcome {
    let source = r#"@kept = linkonce_odr addrspace(1) global i32 5  @dropped = linkonce_odr addrspace(1) global i32 6
        @llvm.compiler.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @kept to ptr)], section "llvm.metadata""#;
    let text = compile(OptLevel::O2, source)?;
    assert!(
        text.contains(".weak .global .align 4 .u8 kept[4]") && !text.contains("dropped"),
        "{text}"
    );
    Ok(())
}

/// A grid constant has one address for all threads, and `align` moves an argument.
fn parameter_annotations() -> Outcome {
    let source = r#"define void @k(ptr %p, i8 %pad, ptr byval(i32) %constant) {
          %thread = call i32 @ompir.gpu.thread.id.x()
          %value = call i64 @read(ptr %constant)
          %own = getelementptr i64, ptr %p, i32 %thread  store i64 %value, ptr %own  ret void }
        define internal i64 @read(ptr %q) noinline {
          %word = load i32, ptr %q  %value = zext i32 %word to i64
          %address = ptrtoint ptr %q to i64  %high = shl i64 %address, 8  %both = or i64 %high, %value  ret i64 %both }
        !nvvm.annotations = !{!0}  !1 = !{i32 3}
        !0 = !{ptr @k, !"kernel", i32 1, !"grid_constant", !1, !"align", i32 u0x30010}"#;
    let text = compile(OptLevel::O2, source)?;
    let mut device = load(&text)?;
    let out = device.allocate::<u64>(2);
    device.launch(
        "k",
        &Launch::new(1, 2)
            .argument(out)
            .argument(0_u64)
            .argument(77_u32),
    )?;
    let got = device.download::<u64>(out, 2)?;
    assert_eq!((got[0] as u8, got[1]), (77, got[0]));
    Ok(())
}

/// Only the optimiser finds which barrier this is, after the target is bound.
fn barrier_number() -> Outcome {
    let source = "define ptx_kernel void @k() { call void @wait(i32 0)  ret void }
        define internal void @wait(i32 %number) { call void @llvm.nvvm.bar.sync(i32 %number)  ret void }
        declare void @llvm.nvvm.bar.sync(i32)";
    let text = compile(OptLevel::O2, source)?;
    assert!(text.contains(".sync 0;"), "{text}");
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let tests = [
        (
            "bounds_bind_launches",
            bounds_bind_launches as fn() -> Outcome,
        ),
        ("barrier_number", barrier_number),
        ("denormals", denormals),
        ("module_assembly", module_assembly),
        ("dynamic_shared_alignment", dynamic_shared_alignment),
        ("weak_references", weak_references),
        ("used_variables", used_variables),
        ("reflection", reflection),
        ("managed_variables", managed_variables),
        ("parameter_annotations", parameter_annotations),
    ];
    let with_llc = [Tool::Ptxas, Tool::Llc(Llvm::V22)];
    tests
        .into_iter()
        .map(|(name, test)| trial(format!("directives::{name}"), &[Tool::Ptxas], test))
        .chain([trial(
            "directives::bounds_survive",
            &with_llc,
            bounds_survive,
        )])
        .collect()
}
