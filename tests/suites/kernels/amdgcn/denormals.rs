//! A kernel's denormal modes reach its descriptor, and cost division and roots no precision.

use ompir::Arch;
use ompir_harness::Outcome;
use ompir_simulator::{Launch, Scalar};

use super::Test;
use super::input::{compile, expect_refusal, marked_kernel};

pub(super) const TESTS: &[(&str, Test)] = &[
    ("denormal_modes", denormal_modes),
    ("modes_in_the_descriptor", modes_in_the_descriptor),
];

const COUNT: usize = 512;

/// `@k` replaces each thread's `[x, y, _, _]` by `[x * y, x / y, sqrt(x), x / y]`. The last is a
/// function's, which a kernel of the default mode calls too.
fn source(ty: &str, marks: &str) -> String {
    format!(
        r#"define amdgpu_kernel void @k(ptr addrspace(1) %rows) {marks} {{
             %id = call i32 @ompir.gpu.thread.id.x()
             %row = getelementptr <4 x {ty}>, ptr addrspace(1) %rows, i32 %id
             %old = load <4 x {ty}>, ptr addrspace(1) %row
             %x = extractelement <4 x {ty}> %old, i32 0
             %y = extractelement <4 x {ty}> %old, i32 1
             %quotient = fdiv {ty} %x, %y
             %root = call {ty} @llvm.sqrt({ty} %x)
             %called = call {ty} @divide({ty} %x, {ty} %y)
             %product = fmul {ty} %x, %y
             %a = insertelement <4 x {ty}> poison, {ty} %product, i32 0
             %b = insertelement <4 x {ty}> %a, {ty} %quotient, i32 1
             %c = insertelement <4 x {ty}> %b, {ty} %root, i32 2
             %d = insertelement <4 x {ty}> %c, {ty} %called, i32 3
             store <4 x {ty}> %d, ptr addrspace(1) %row
             ret void
           }}
           define amdgpu_kernel void @other(ptr %p, {ty} %x) {{
             %y = call {ty} @divide({ty} 1.0, {ty} %x)
             store {ty} %y, ptr %p
             ret void
           }}
           define internal {ty} @divide({ty} %x, {ty} %y) noinline "denormal-fp-math"="dynamic" {{
             %quotient = fdiv {ty} %x, %y
             ret {ty} %quotient
           }}
           declare i32 @ompir.gpu.thread.id.x()
           declare {ty} @llvm.sqrt({ty})"#
    )
}

fn run<T: Scalar>(arch: Arch, source: &str, rows: &[[T; 4]]) -> Outcome<Vec<T>> {
    let mut device = super::load(&compile(arch, source)?.image)?;
    let address = device.upload(rows.as_flattened());
    device.launch("k", &Launch::new(1, COUNT as u32).argument(address).seed(1))?;
    Ok(device.download(address, 4 * COUNT)?)
}

macro_rules! check_format {
    ($name:ident, $float:ty, $bits:ident, $ty:literal) => {
        /// Numerators so small that the residues are denormal, and some that are so themselves.
        fn $name(arch: Arch, marks: &str, flushes: bool) -> Outcome {
            let mut random = fastrand::Rng::with_seed(1);
            let mut near = |exponents: std::ops::Range<$bits>| {
                let shift = <$float>::MANTISSA_DIGITS - 1;
                <$float>::from_bits(random.$bits(exponents.start << shift..exponents.end << shift))
            };
            let (one, digits) = (
                <$float>::MAX_EXP as $bits - 1,
                <$float>::MANTISSA_DIGITS as $bits,
            );
            let rows: Vec<[$float; 4]> = (0..COUNT)
                .map(|index| {
                    let x = near(0..if index % 4 == 0 { 2 } else { 2 * digits });
                    [x, -near(one - 4..one + 4), 0.0, 0.0]
                })
                .collect();
            let flush = |x: $float| {
                if flushes && x.is_subnormal() {
                    0.0 * x
                } else {
                    x
                }
            };
            let got = run(arch, &source($ty, marks), &rows)?;
            for (&[x, y, ..], got) in rows.iter().zip(got.as_chunks::<4>().0) {
                let wanted = [flush(x) * y, flush(x) / y, flush(x).sqrt(), flush(x) / y].map(flush);
                assert_eq!(
                    got.map(<$float>::to_bits),
                    wanted.map(<$float>::to_bits),
                    "{x:e}, {y:e} with {marks}"
                );
            }
            Ok(())
        }
    };
}

check_format!(check_single, f32, u32, "float");
check_format!(check_double, f64, u64, "double");

fn denormal_modes(arch: Arch) -> Outcome {
    for (marks, single, double) in [
        ("", false, false),
        (
            r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#,
            true,
            false,
        ),
        (r#""denormal-fp-math"="preserve-sign""#, true, true),
        (
            r#""denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee""#,
            false,
            true,
        ),
    ] {
        check_single(arch, marks, single)?;
        check_double(arch, marks, double)?;
    }
    Ok(())
}

fn modes_in_the_descriptor(arch: Arch) -> Outcome {
    let with = |marks| compile(arch, &marked_kernel(marks, "%result = add i32 %id, 0"));
    for (marks, fields) in [
        (r#""amdgpu-ieee"="false""#, ["ieee_mode 0", "dx10_clamp 1"]),
        (
            r#""amdgpu-dx10-clamp"="false""#,
            ["ieee_mode 1", "dx10_clamp 0"],
        ),
    ] {
        let assembly = with(marks)?.assembly;
        let has_modes = arch != Arch::GFX1201;
        assert!(
            fields
                .iter()
                .all(|field| assembly.contains(field) == has_modes),
            "{assembly}"
        );
    }
    expect_refusal(
        with(r#""denormal-fp-math"="positive-zero""#),
        &["denormal-fp-math", "positive-zero"],
    )?;
    expect_refusal(
        with(r#""denormal-fp-math-f32"="ieee,preserve-sign""#),
        &["denormal-fp-math-f32"],
    )
}
