//! What random programs cannot show: approximations, float modes, hard divisions and DPP.

use ompir_harness::{Outcome, Trial, trial};
use ompir_simulator::{Device, Launch, Scalar};

use crate::{CHIPS, TOOLS, build};

pub(crate) fn trials() -> Vec<Trial> {
    type Test = fn(&str) -> Outcome;
    let tests: [(&str, Test); 4] = [
        ("llc's division and square root round correctly", division),
        (
            "approximations err by the seed, within their bound",
            approximations,
        ),
        ("the denormal mode is obeyed", denormals),
        ("llc's scans by DPP add up", scans),
    ];
    let on = |chip: &'static str| {
        tests.map(|(name, test)| trial(format!("{name} on {chip}"), TOOLS, move || test(chip)))
    };
    // These two have their predecessors' instructions for all of it.
    let is_distinct = |chip: &&str| !matches!(*chip, "gfx950" | "gfx1150");
    CHIPS.into_iter().filter(is_distinct).flat_map(on).collect()
}

/// A kernel that replaces each pair `%a`, `%b` of a buffer by `%x`, `%y`.
fn pairwise(chip: &str, ty: &str, body: &str, attributes: &str) -> Outcome<Device> {
    let source = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %buffer) {attributes} {{
           %thread = call i32 @llvm.amdgcn.workitem.id.x()
           %block = call i32 @llvm.amdgcn.workgroup.id.x()
           %p = getelementptr [64 x [2 x {ty}]], ptr addrspace(1) %buffer, i32 %block, i32 %thread
           %q = getelementptr {ty}, ptr addrspace(1) %p, i32 1
           %a = load {ty}, ptr addrspace(1) %p
           %b = load {ty}, ptr addrspace(1) %q
           {body}
           store {ty} %x, ptr addrspace(1) %p
           store {ty} %y, ptr addrspace(1) %q
           ret void
         }}"
    );
    Ok(build::load(chip, &build::compile(chip, &source)?)??)
}

fn run<T: Scalar>(device: &mut Device, pairs: &[[T; 2]], seed: u64) -> Outcome<Vec<[T; 2]>> {
    let buffer = device.upload(pairs.as_flattened());
    device.launch(
        "k",
        &Launch::new(pairs.len() as u32 / 64, 64)
            .argument(buffer)
            .seed(seed),
    )?;
    Ok(device
        .download(buffer, 2 * pairs.len())?
        .as_chunks()
        .0
        .to_vec())
}

fn division(chip: &str) -> Outcome {
    macro_rules! check {
        ($float:ty, $bits:ident, $name:literal) => {
            let mut random = fastrand::Rng::with_seed(1);
            let fraction: $bits = (1 << (<$float>::MANTISSA_DIGITS - 1)) - 1;
            // Any exponent, often an extreme one, with a significand that is often extreme too.
            let mut value = || {
                let (bits, near) = (random.$bits(..), random.$bits(..3));
                let top =
                    [bits, bits, bits & fraction * 64, bits | !(fraction * 8)][random.usize(..4)];
                let low = [bits, bits, near, !near, bits >> random.u32(..<$bits>::BITS)]
                    [random.usize(..5)];
                <$float>::from_bits(top & !fraction | low & fraction)
            };
            let pairs: Vec<_> = (0..1 << 16).map(|_| [value(), value()]).collect();
            let body = format!(
                "%x = fdiv {0} %a, %b\n%y = call {0} @llvm.sqrt({0} %a)",
                $name
            );
            let results = run(&mut pairwise(chip, $name, &body, "")?, &pairs, 7)?;
            for ([a, b], found) in pairs.into_iter().zip(results) {
                for (found, wanted) in found.into_iter().zip([a / b, a.sqrt()]) {
                    if found.to_bits() != wanted.to_bits() && !(found.is_nan() && wanted.is_nan()) {
                        return Err(
                            format!("{a:e} and {b:e} give {found:e}, not {wanted:e}").into()
                        );
                    }
                }
            }
        };
    }
    check!(f32, u32, "float");
    check!(f64, u64, "double");
    Ok(())
}

fn approximations(chip: &str) -> Outcome {
    let body =
        "%x = call float @llvm.amdgcn.rcp(float %a)\n%y = call float @llvm.amdgcn.exp2(float %b)";
    let mut device = pairwise(chip, "float", body, "")?;
    let pairs: Vec<_> = (1..=256u16)
        .map(|n| [f32::from(n), f32::from(n) / 37.0])
        .collect();
    let [first, again, other] = [1, 1, 2].map(|seed| run(&mut device, &pairs, seed));
    let (first, again, other) = (first?, again?, other?);
    assert_eq!(first, again);
    assert_ne!(first, other);
    for ([a, b], found) in pairs.into_iter().zip(first) {
        for (found, exact) in found
            .into_iter()
            .zip([1.0 / f64::from(a), f64::from(b).exp2()])
        {
            assert!(f64::from(found.next_down()) < exact && exact < f64::from(found.next_up()));
        }
    }
    Ok(())
}

fn denormals(chip: &str) -> Outcome {
    let body = "%x = fmul float %a, 4.0\n%y = fmul float %b, 0.25";
    let least = f32::MIN_POSITIVE;
    for (mode, expected) in [
        ("ieee", [2.0 * least, least / 4.0]),
        ("preserve-sign", [0.0, 0.0]),
    ] {
        let mut device = pairwise(
            chip,
            "float",
            body,
            &format!("\"denormal-fp-math-f32\"=\"{mode}\""),
        )?;
        assert_eq!(
            run(&mut device, &[[least / 2.0, least]; 64], 0)?,
            [expected; 64]
        );
    }
    Ok(())
}

/// llc can turn an atomic of a whole wave into a scan and one atomic.
fn scans(chip: &str) -> Outcome {
    let source = "
        define amdgpu_kernel void @k(ptr addrspace(1) %total, ptr addrspace(1) %before) {
          %thread = call i32 @llvm.amdgcn.workitem.id.x()
          %square = mul i32 %thread, %thread
          %old = atomicrmw add ptr addrspace(1) %total, i32 %square syncscope(\"agent\") monotonic
          %p = getelementptr i32, ptr addrspace(1) %before, i32 %thread
          store i32 %old, ptr addrspace(1) %p
          ret void
        }";
    let assembly = build::compile_with(chip, source, &["-amdgpu-atomic-optimizer-strategy=DPP"])?;
    assert!(assembly.contains("row_shr"));
    let mut device = build::load(chip, &assembly)??;
    let threads = device.program.warp_size() - 3;
    let (total, before) = (
        device.upload(&[0u32]),
        device.allocate::<u32>(threads as usize),
    );
    device.launch(
        "k",
        &Launch::new(1, threads).argument(total).argument(before),
    )?;
    let sums: Vec<u32> = (0..=threads)
        .map(|end| (0..end).map(|n| n * n).sum())
        .collect();
    assert_eq!(
        [
            device.download::<u32>(before, threads as usize)?,
            device.download(total, 1)?
        ]
        .concat(),
        sums
    );
    Ok(())
}
