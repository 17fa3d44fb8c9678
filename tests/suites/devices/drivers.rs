//! Drivers that are missing, broken or strange, and kernels that trap on them.

use ompir::ir::IntPredicate;
use ompir::openmp::Map;
use ompir::run::Device;
use ompir::{Builder, Type};
use ompir_harness::offload::{Defect, Ending, Simulation};
use ompir_harness::{Outcome, Trial, trial};

use crate::{
    STAND_IN_TOOLS, STAND_INS, Scenario, assert_fails, call, load, longs, named, region, under,
};

pub(crate) const SCENARIOS: &[Scenario] = named![describe, trap, exhaust];

fn describe(device: &Device) -> Outcome {
    let arch = device.arch().map(|arch| arch.to_string());
    print!("{}", arch.as_deref().unwrap_or("cpu"));
    absent()
}

/// There is no driver, or it has no such device.
fn absent() -> Outcome {
    assert_fails(Device::cuda(99), &["there is no CUDA"]);
    assert_fails(Device::hip(99), &["there is no HIP"]);
    Ok(())
}

fn trap(device: &Device) -> Outcome {
    let loaded = load(device, |b, [out, _, n]| {
        b.target(region([Map::from(longs(out, 1))]), |b| {
            let (is_device, is_bad) = (b.is_device(), b.icmp(IntPredicate::Ne, n, 0));
            let traps = b.and(is_device, is_bad);
            b.if_then(traps, |b| b.trap());
            b.store(1_i64, out);
        });
    })?;
    let mut out = 0_i64;
    let error = call(&loaded, "f", &mut out, &0_i64, 1).expect_err("it traps");
    let kernel = error.function().ok_or("no kernel is named")?.to_owned();
    assert_fails::<()>(
        Err(error),
        &["trapped", "LAUNCH_FAILED", "__omp_offloading"],
    );
    assert_eq!(out, 0, "the host ran the region");
    assert_fails(call(&loaded, "f", &mut out, &0_i64, 0), &["lost", &kernel]);
    Ok(())
}

/// What the runtime keeps for reuse must not make an allocation fail.
fn exhaust(device: &Device) -> Outcome {
    assert_fails(device.allocate::<u8>(1 << 40), &["out of memory"]);
    let hold_all = |bytes| {
        let all = std::iter::from_fn(|| device.allocate::<u8>(bytes).ok());
        all.collect::<Vec<_>>().len() * bytes
    };
    let total = hold_all(1 << 20);
    assert_eq!(hold_all(2 << 20), total);
    let loaded = load(device, |b, [out, ..]| {
        b.target(region([Map::from(longs(out, 1))]), |b| {
            b.store(b.int(Type::I64, 1), out);
        });
    })?;
    Ok(call(&loaded, "f", &mut 0_i64, &0_i64, 0)?)
}

/// What the process printed, if it succeeded, or else what it complained of.
fn verdict(Ending { output, .. }: Ending) -> Result<String, String> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(text(&output.stderr)),
    }
}

#[track_caller]
fn assert_complains(ending: Ending, words: &[&str]) {
    let complaint = verdict(ending).expect_err("it fails");
    let has_all = words.iter().all(|word| complaint.contains(word));
    assert!(has_all, "{complaint}");
}

fn chips() -> Outcome {
    for (reported, chosen) in [
        ("sm_86", "sm_86"),
        ("sm_95", "sm_90"),
        ("sm_130", "sm_121"),
        ("sm_61", "cpu"),
        ("gfx1100", "gfx1100"),
        ("gfx908", "cpu"),
    ] {
        let ending = under(Simulation::new(reported), "describe")?;
        assert_eq!(verdict(ending)?, chosen);
    }
    Ok(())
}

fn failures(arch: &str) -> Outcome {
    let with = |defect, scenario| under(Simulation::new(arch).defect(defect), scenario);
    assert_eq!(verdict(with(Defect::NoGpu, "describe")?)?, "cpu");
    let words = ["the driver failed to start", "error 4242"];
    assert_complains(with(Defect::CannotStart, "describe")?, &words);
    let words = match arch.starts_with("sm_") {
        true => ["INVALID_PTX", "line 1: this driver takes no image"],
        false => ["INVALID_IMAGE", "load the code object"],
    };
    assert_complains(with(Defect::RefusesImages, "trap")?, &words);

    let ending = under(Simulation::new(arch), "trap")?;
    assert!(ending.fault.is_some());
    verdict(ending)?;
    with(Defect::Cramped, "recursion_has_a_stack")?.success()?;
    with(Defect::Cramped, "exhaust")?.success().map(drop)
}

pub(crate) fn trials() -> Vec<Trial> {
    let failures = STAND_INS.map(|arch| {
        let name = format!("drivers::failures::{arch}");
        trial(name, &STAND_IN_TOOLS, move || failures(arch))
    });
    let others = [
        trial("drivers::chips", &STAND_IN_TOOLS, chips),
        trial("drivers::absent", &[], absent),
    ];
    failures.into_iter().chain(others).collect()
}
