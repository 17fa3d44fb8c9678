//! Drives both simulators from the JSON of a launch description, with no host module.

use std::collections::BTreeMap;

use ompir::ir::{GpuBuilder, Ordering, RmwOp, Variable};
use ompir::launch::{LaunchDescription, Reuse};
use ompir::openmp::{OmpBuilder, Program, TargetParallel, TargetRegion};
use ompir::{Arch, Builder, Compiled, Compiler, Module, Signature, Target, Type};
use ompir_example_jit::{NO_KEY, group_by, keep_above, sum_above};
use ompir_offload::{DeviceCode, TOOLS};
use ompir_sim_core::{Device, Launch};
use ompir_test_support::{Llvm, Outcome, Run, Tool, run_trials, trial};

const ROWS: u64 = 1500;
const THRESHOLD: i64 = 100;

/// An image on a simulator, with the scratch buffers of its one kernel.
struct Loaded {
    device: Device,
    description: LaunchDescription,
    scratch: Vec<u64>,
    launches: u64,
}

impl Loaded {
    fn new(assembly: &str, json: &str) -> Outcome<Self> {
        let description = LaunchDescription::from_json(json)?;
        let mut device = DeviceCode::assemble(&description.arch.to_string(), assembly)?.load()?;
        let scratch = description.kernels[0]
            .scratch
            .iter()
            .map(|buffer| device.allocate::<u8>(buffer.bytes as usize))
            .collect();
        Ok(Self {
            device,
            description,
            scratch,
            launches: 0,
        })
    }

    fn of(compiled: Compiled) -> Outcome<Self> {
        assert_eq!(
            LaunchDescription::from_json(&compiled.launch.to_json())?,
            compiled.launch
        );
        Self::new(&compiled.assembly, &compiled.launch.to_json())
    }

    fn launch(&mut self, values: &[(&str, u64)]) -> Outcome {
        let kernel = &self.description.kernels[0];
        for (buffer, &address) in kernel.scratch.iter().zip(&self.scratch) {
            if self.launches == 0 || buffer.reuse == Reuse::AfterRefill {
                self.device
                    .memory
                    .write(address, &buffer.contents(&self.scratch)?)?;
            }
        }
        let bytes: Vec<[u8; 8]> = values.iter().map(|value| value.1.to_le_bytes()).collect();
        let values: Vec<(&str, &[u8])> = values
            .iter()
            .zip(&bytes)
            .map(|(value, bytes)| (value.0, &bytes[..]))
            .collect();
        let mut launch = Launch::new(kernel.blocks_for(ROWS), kernel.block.preferred_threads)
            .seed(self.launches);
        launch.arguments = kernel.pack_arguments(&values, &self.scratch)?;
        self.device.launch(&kernel.symbol, &launch)?;
        self.launches += 1;
        Ok(())
    }
}

fn column(modulus: i64) -> Vec<i64> {
    (0..ROWS as i64)
        .map(|row| row * 7919 % modulus - modulus / 3)
        .collect()
}

fn passing() -> impl Iterator<Item = i64> {
    column(997).into_iter().filter(|&value| value > THRESHOLD)
}

fn sum(arch: Arch) -> Outcome {
    let mut loaded = Loaded::of(sum_above(arch, THRESHOLD)?)?;
    let (values, total) = (
        loaded.device.upload(&column(997)),
        loaded.device.upload(&[0_i64]),
    );
    for launches in 1..=2 {
        loaded.launch(&[("rows", ROWS), ("values", values), ("total", total)])?;
        assert_eq!(
            loaded.device.download::<i64>(total, 1)?,
            [launches * passing().sum::<i64>()]
        );
    }
    let refusal = loaded
        .launch(&[("rows", ROWS), ("values", values)])
        .unwrap_err();
    assert!(
        refusal
            .message()
            .is_some_and(|message| message.contains("needs a value for `total`"))
    );
    Ok(())
}

fn filter(arch: Arch) -> Outcome {
    let mut loaded = Loaded::of(keep_above(arch, THRESHOLD)?)?;
    let mut expected: Vec<i64> = passing().collect();
    let (values, count) = (
        loaded.device.upload(&column(997)),
        loaded.device.upload(&[0_i64]),
    );
    let kept = loaded.device.allocate::<i64>(expected.len());
    loaded.launch(&[
        ("rows", ROWS),
        ("values", values),
        ("kept", kept),
        ("count", count),
    ])?;
    assert_eq!(
        loaded.device.download::<i64>(count, 1)?,
        [expected.len() as i64]
    );
    let mut found = loaded.device.download::<i64>(kept, expected.len())?;
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
    Ok(())
}

fn grouping(arch: Arch) -> Outcome {
    const SLOT_BITS: u32 = 6;
    let mut loaded = Loaded::of(group_by(arch, SLOT_BITS)?)?;
    // Squares collide in the table, which consecutive keys would not.
    let key_column: Vec<i64> = column(53).into_iter().map(|key| key * key.abs()).collect();
    let (keys, values) = (
        loaded.device.upload(&key_column),
        loaded.device.upload(&column(997)),
    );
    let table = loaded.device.upload(&[NO_KEY, 0].repeat(1 << SLOT_BITS));
    loaded.launch(&[
        ("rows", ROWS),
        ("keys", keys),
        ("values", values),
        ("table", table),
    ])?;
    let mut expected = BTreeMap::new();
    key_column
        .into_iter()
        .zip(column(997))
        .for_each(|(key, value)| *expected.entry(key).or_insert(0) += value);
    let slots = loaded.device.download::<i64>(table, 2 << SLOT_BITS)?;
    let mut found: Vec<(i64, i64)> = slots
        .chunks(2)
        .map(|slot| (slot[0], slot[1]))
        .filter(|slot| slot.0 != NO_KEY)
        .collect();
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(expected));
    Ok(())
}

/// clang's reductions need the scratch buffers that the builder's do without.
fn reduction_from_clang(arch: Arch) -> Outcome {
    const SOURCE: &str = "long sum(long rows, long *values) {
        long total = 0;
        #pragma omp target teams distribute parallel for reduction(+ : total)
        for (long row = 0; row < rows; row++) total += values[row];
        return total;
    }";
    let folder = ompir_test_support::tempdir()?;
    std::fs::write(folder.path().join("sum.c"), SOURCE)?;
    let flags = "sum.c -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -fopenmp --offload-device-only --cuda-feature=+ptx80 -nogpulib -nogpuinc -S -emit-llvm -o -";
    let text = Tool::Clang(Llvm::V22)
        .command()
        .current_dir(&folder)
        .args(flags.split(' '))
        .arg(format!("--offload-arch={arch}"))
        .run()?;
    let mut loaded = Loaded::of(Compiler::new(arch).compile(ompir::read(&text)?)?)?;
    assert_eq!(loaded.scratch.len(), 2);
    let (values, total) = (
        loaded.device.upload(&column(997)),
        loaded.device.upload(&[0_i64]),
    );
    for launches in 1..=2 {
        loaded.launch(&[("rows", ROWS), ("values", values), ("total", total)])?;
        assert_eq!(
            loaded.device.download::<i64>(total, 1)?,
            [launches * column(997).iter().sum::<i64>()]
        );
    }
    Ok(())
}

/// Each further block would run the region again.
fn regions_without_teams(arch: Arch) -> Outcome {
    const THREADS: i64 = 32;
    for runs in [1, THREADS] {
        let mut program = Program::new("count", Target::X86_64Linux);
        program.function("count", Signature::new(Type::VOID, [Type::PTR]), |b| {
            let total = b.param(0);
            let total = Variable::at(b.named("total", total), Type::I64);
            let count =
                |b: &mut OmpBuilder<'_>| b.atomic_update(total, RmwOp::Add, 1, Ordering::Relaxed);
            match runs {
                1 => b.target(TargetRegion::new(), count),
                _ => b.target_parallel(TargetParallel::new().num_threads(runs), count),
            };
            b.ret_void();
        });
        let mut loaded = Loaded::of(Compiler::new(arch).compile(program.device_module(arch)?)?)?;
        let total = loaded.device.upload(&[0_i64]);
        loaded.launch(&[("total", total)])?;
        assert_eq!(loaded.device.download::<i64>(total, 1)?, [runs]);
    }
    Ok(())
}

fn narrow_count(arch: Arch) -> Outcome {
    let mut module = Module::for_arch(arch);
    let iota = module.declare_kernel("iota", [Type::PTR]);
    module.define(iota, |b| {
        let (data, count) = (b.param(0), b.int(Type::I32, 3));
        b.for_each_in_grid(count, |b, i| b.store_element(i, data, i));
        b.ret_void();
    });
    let mut loaded = Loaded::of(Compiler::new(arch).compile(module)?)?;
    let data = loaded.device.upload(&[9_i64; 4]);
    loaded.launch(&[("0", data)])?;
    assert_eq!(loaded.device.download::<i64>(data, 4)?, [0, 1, 2, 9]);
    Ok(())
}

fn from_a_build_script() -> Outcome {
    let mut loaded = Loaded::new(
        ompir_example_build_script::PTX,
        ompir_example_build_script::LAUNCH,
    )?;
    let data = loaded.device.upload(&[0.0_f32, 1.0, -2.0, 9.0]);
    loaded.launch(&[("data", data), ("count", 3)])?;
    assert_eq!(
        loaded.device.download::<f32>(data, 4)?,
        [0.5, 1.5, 16.5, 9.0]
    );
    Ok(())
}

/// The stored file must never be regenerated: it stands for those that users keep.
fn version_1_still_opens() -> Outcome {
    let stored = include_str!("launch-version-1.json");
    let description = LaunchDescription::from_json(&stored.replace('\n', "\r\n"))?;
    let kernel = &description.kernels[0];
    assert_eq!(
        (
            description.arch,
            kernel.params.len(),
            kernel.block.max_threads
        ),
        (Arch::GFX942, 4, 256)
    );
    assert_eq!(
        kernel.scratch[0].contents(&[0, 0x0102])?,
        [0, 0, 0, 0, 0, 0, 0, 0, 2, 1, 0, 0, 0, 0, 0, 0]
    );
    let newer = LaunchDescription::from_json(&stored.replace("\"version\": 1", "\"version\": 99"))
        .unwrap_err();
    assert!(newer.message().contains("version 99"), "{newer}");
    Ok(())
}

fn damaged_descriptions_are_refused() -> Outcome {
    let stored = include_str!("launch-version-1.json");
    for (old, new, complaint) in [
        (
            "\"spmd\"",
            "\"simd\"",
            "`kernels`: `mode`: unexpected \"simd\"",
        ),
        ("\"symbol\"", "\"label\"", "`symbol`: it is missing"),
        (
            "\"size\": 8",
            "\"size\": -8",
            "`params`: `size`: unexpected -8",
        ),
        ("gfx942", "gfx0", "gfx0"),
        (
            "\"offset\": 24",
            "\"offset\": 18446744073709551615",
            "but the limit is",
        ),
    ] {
        let refusal = LaunchDescription::from_json(&stored.replace(old, new))
            .and_then(|description| description.kernels[0].pack_arguments(&[], &[]))
            .unwrap_err();
        assert!(refusal.message().contains(complaint), "{refusal}");
    }
    Ok(())
}

fn many_threads_give_the_same_text() -> Outcome {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(
        ompir::Module,
        ompir::VerifiedModule,
        ompir::openmp::Program,
        Compiled,
        ompir::Error,
    )>();
    let compile = || {
        [Arch::SM_80, Arch::GFX942].map(|arch| {
            [sum_above(arch, 1), group_by(arch, 4)].map(|compiled| compiled.map(|it| it.assembly))
        })
    };
    let alone = compile();
    assert!(alone.as_flattened().iter().all(Result::is_ok));
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|_| scope.spawn(compile)).collect();
        threads
            .into_iter()
            .for_each(|thread| assert_eq!(thread.join().unwrap(), alone));
    });
    Ok(())
}

fn main() {
    let mut trials = vec![
        trial("a kernel from a build script", &TOOLS, from_a_build_script),
        trial(
            "damaged descriptions are refused",
            &[],
            damaged_descriptions_are_refused,
        ),
        trial("version 1 still opens", &[], version_1_still_opens),
        trial(
            "many threads give the same text",
            &[],
            many_threads_give_the_same_text,
        ),
    ];
    let tests = [
        ("sum", sum as fn(Arch) -> Outcome),
        ("filter", filter),
        ("group by", grouping),
        ("a narrow count", narrow_count),
        ("regions without teams", regions_without_teams),
        ("reduction from clang", reduction_from_clang),
    ];
    for arch in [Arch::SM_80, Arch::GFX942, Arch::GFX1100] {
        trials
            .extend(tests.map(|(name, test)| {
                trial(format!("{name} on {arch}"), &TOOLS, move || test(arch))
            }));
    }
    run_trials(trials);
}
