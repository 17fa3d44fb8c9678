//! Drives both simulators from the JSON of a launch description, with no host module.

use std::collections::BTreeMap;

use ompir::ir::{Axis, GpuBuilder, Ordering, RmwOp, Signedness, Variable};
use ompir::launch::ParamKind::{Float, Int, Pointer, SharedBytes};
use ompir::launch::{LaunchDescription, Reuse};
use ompir::openmp::{OmpBuilder, Parallel, Program, TargetParallel, TargetRegion, TargetTeams};
use ompir::{Arch, Builder, Compiled, Compiler, Module, Signature, Target, Type, Value};
use ompir_harness::offload::{DeviceCode, TOOLS};
use ompir_harness::queries::{NO_KEY, group_by, keep_above, sum_above};
use ompir_harness::{Llvm, Outcome, Run, Tool, run_trials, trial};
use ompir_simulator::{Device, Launch};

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
    fn new(code: &DeviceCode, json: &str) -> Outcome<Self> {
        let description = LaunchDescription::from_json(json)?;
        let mut device = code.load()?;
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
        Self::new(&DeviceCode::of(&compiled), &compiled.launch.to_json())
    }

    fn launch(&mut self, values: &[(&str, u64)]) -> Outcome {
        let bytes: Vec<[u8; 8]> = values.iter().map(|value| value.1.to_le_bytes()).collect();
        let names = values.iter().map(|value| value.0);
        self.launch_with(&Vec::from_iter(
            names.zip(bytes.iter().map(|bytes| &bytes[..])),
        ))
    }

    fn launch_with(&mut self, values: &[(&str, &[u8])]) -> Outcome {
        let kernel = &self.description.kernels[0];
        for (buffer, &address) in kernel.scratch.iter().zip(&self.scratch) {
            if self.launches == 0 || buffer.reuse == Reuse::AfterRefill {
                self.device
                    .memory
                    .write(address, &buffer.contents(&self.scratch)?)?;
            }
        }
        let arguments = kernel.pack_arguments(values, &self.scratch)?;
        let geometry = kernel.geometry(ROWS, &arguments)?;
        let mut launch = Launch::new(geometry.blocks[0], geometry.threads[0]).seed(self.launches);
        launch.arguments = arguments;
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

fn from_clang(source: &str, arch: Arch) -> Outcome<Compiled> {
    let folder = ompir_harness::tempdir()?;
    std::fs::write(folder.path().join("kernel.c"), source)?;
    let flags = "kernel.c -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -fopenmp --offload-device-only --cuda-feature=+ptx80 -nogpulib -nogpuinc -S -emit-llvm -o -";
    let text = Tool::Clang(Llvm::V22)
        .command()
        .current_dir(&folder)
        .args(flags.split(' '))
        .arg(format!("--offload-arch={arch}"))
        .run()?;
    Ok(Compiler::new(arch).compile(ompir::read(&text)?)?)
}

/// Compiles the region that `build` makes of the named parameters, by way of `.ll`.
fn built<const N: usize>(
    arch: Arch,
    params: [(&str, Type); N],
    build: impl FnOnce(&mut OmpBuilder<'_>, [Value; N]),
) -> Outcome<Loaded> {
    let mut program = Program::new("test", Target::X86_64Linux);
    program.function(
        "f",
        Signature::new(Type::VOID, params.map(|param| param.1)),
        |b| {
            let values = std::array::from_fn(|index| {
                let value = b.param(index);
                b.named(params[index].0, value)
            });
            build(b, values);
            b.ret_void();
        },
    );
    let text = ompir::llvm_text::emit(&program.device_module(arch)?, &Default::default())?;
    Loaded::of(Compiler::new(arch).compile(ompir::read(&text)?)?)
}

/// Gives `out[0] = single * double + small`, and takes nothing of another size.
fn check_scalars(mut loaded: Loaded) -> Outcome {
    let kernel = &loaded.description.kernels[0];
    let described = |name| {
        let param = kernel.params.iter().find(|param| param.name == name);
        param.map(|param| (param.kind, param.size))
    };
    assert_eq!(
        ["out", "single", "double_", "small"].map(described),
        [(Pointer, 8), (Float, 4), (Float, 8), (Int, 2)].map(Some)
    );
    let out = loaded.device.upload(&[0.0_f64]);
    let right: [(&str, &[u8]); 4] = [
        ("out", &out.to_le_bytes()),
        ("single", &1.5_f32.to_le_bytes()),
        ("double_", &4.0_f64.to_le_bytes()),
        ("small", &(-2_i16).to_le_bytes()),
    ];
    loaded.launch_with(&right)?;
    assert_eq!(loaded.device.download::<f64>(out, 1)?, [4.0]);
    for (index, size) in [(0, 4), (1, 8), (2, 4), (3, 8), (3, 1)] {
        let mut wrong = right;
        wrong[index].1 = &[0; 8][..size];
        let refusal = loaded.description.kernels[0]
            .pack_arguments(&wrong, &[])
            .unwrap_err();
        assert!(
            refusal.message().ends_with(&format!("bytes, not {size}")),
            "{refusal}"
        );
    }
    Ok(())
}

fn scalars_have_their_own_kind_and_size(arch: Arch) -> Outcome {
    let params = [
        ("out", Type::PTR),
        ("single", Type::F32),
        ("double_", Type::F64),
        ("small", Type::I16),
    ];
    check_scalars(built(arch, params, |b, [out, single, double, small]| {
        b.target(TargetRegion::new(), |b| {
            let [single, small] =
                [single, small].map(|it| b.convert(it, Type::F64, Signedness::Signed));
            let product = b.fmul(single, double);
            let sum = b.fadd(product, small);
            b.store(sum, out);
        });
    })?)?;
    const SOURCE: &str = "void f(double *out, float single, double double_, short small) {
        #pragma omp target is_device_ptr(out)
        *out = single * double_ + small;
    }";
    check_scalars(Loaded::of(from_clang(SOURCE, arch)?)?)
}

/// Counts the threads of all teams, where the clauses are constants and where they are not.
fn clauses_shape_the_launch(arch: Arch) -> Outcome {
    const TEAMS: i32 = 5;
    const THREADS: i32 = 320;
    for are_constant in [true, false] {
        let params = [
            ("total", Type::PTR),
            ("teams", Type::I32),
            ("threads", Type::I32),
        ];
        let mut loaded = built(arch, params, |b, [total, teams, threads]| {
            let clauses = match are_constant {
                true => TargetTeams::new().num_teams(TEAMS).thread_limit(THREADS),
                false => TargetTeams::new().num_teams(teams).thread_limit(threads),
            };
            b.target_teams(clauses, |b| {
                b.parallel(Parallel::new(), |b| {
                    b.atomic_update(
                        Variable::at(total, Type::I64),
                        RmwOp::Add,
                        1,
                        Ordering::Relaxed,
                    )
                })
            });
        })?;
        let total = loaded.device.upload(&[0_i64]);
        let mut launch = |teams: i32| {
            loaded.launch_with(&[
                ("total", &total.to_le_bytes()),
                ("teams", &teams.to_le_bytes()),
                ("threads", &THREADS.to_le_bytes()),
            ])
        };
        launch(TEAMS)?;
        assert!(are_constant || launch(-1).is_err());
        assert_eq!(
            loaded.device.download::<i64>(total, 1)?,
            [i64::from(TEAMS * THREADS)]
        );
        let blocks = loaded.description.kernels[0].blocks_for(ROWS);
        assert_eq!(blocks, if are_constant { 5 } else { 1 });
    }
    Ok(())
}

fn teams_from_clang() -> Outcome {
    let blocks = |directive: &str| -> Outcome<u32> {
        let source = format!("void f(int *p, int n) {{\n#pragma omp {directive}\n*p = n; }}");
        Ok(from_clang(&source, Arch::SM_80)?.launch.kernels[0].blocks_for(100))
    };
    assert_eq!(blocks("target")?, 1);
    assert_eq!(blocks("target teams")?, 100);
    assert_eq!(blocks("target teams num_teams(7)")?, 7);
    assert_eq!(blocks("target teams num_teams(n)")?, 1);
    Ok(())
}

/// A kernel that needs about 200 registers, under each way to bound it.
fn the_largest_block_has_its_registers() -> Outcome {
    const LIVE: usize = 96;
    for (max_threads, max_registers, expected) in [
        (None, None, 256),
        (Some(1024), None, 1024),
        (None, Some(100), 512),
    ] {
        let mut module = Module::for_arch(Arch::SM_80);
        let kernel = module.declare_kernel("hungry", [Type::PTR, Type::I32]);
        let bounds = &mut module[kernel].launch_bounds;
        (bounds.max_threads, bounds.max_registers) = (max_threads, max_registers);
        module.define(kernel, |b| {
            let (data, rounds, thread) = (b.param(0), b.param(1), b.thread_id(Axis::X));
            let row =
                b.element_address(b.module().array_type(Type::F64, LIVE as u64), data, thread);
            let cells: [Variable; LIVE] = std::array::from_fn(|index| {
                let first = b.load_element(Type::F64, row, index);
                b.variable(first)
            });
            b.for_range(0, rounds, |b, _| {
                for (index, &cell) in cells.iter().enumerate() {
                    let next = b.get(cells[(index + 1) % LIVE]);
                    b.update(cell, |b, old| b.fmul(old, next));
                }
            });
            for (index, &cell) in cells.iter().enumerate() {
                let last = b.get(cell);
                b.store_element(last, row, index);
            }
            b.ret_void();
        });
        let (compiled, folder) = (
            Compiler::new(Arch::SM_80).compile(module)?,
            ompir_harness::tempdir()?,
        );
        std::fs::write(folder.path().join("k.ptx"), &compiled.assembly)?;
        let mut ptxas = Tool::Ptxas.command();
        let said = ptxas
            .current_dir(&folder)
            .args(["-v", "-arch=sm_80", "k.ptx"])
            .output()?
            .stderr;
        let said = String::from_utf8(said)?;
        let count = said
            .split_once("Used ")
            .and_then(|(_, rest)| rest.split_once(' '));
        let registers: u32 = count.ok_or(said.clone())?.0.parse()?;
        let advised = compiled.launch.kernels[0].block.max_threads;
        assert_eq!(advised, expected);
        assert!(
            registers > 32 && advised * registers <= 1 << 16,
            "{advised} threads with {registers} registers"
        );
    }
    Ok(())
}

fn a_required_shape_is_advised() -> Outcome {
    let mut module = Module::for_arch(Arch::SM_90);
    let kernel = module.declare_kernel("tiled", []);
    let bounds = &mut module[kernel].launch_bounds;
    (bounds.required_block, bounds.cluster) = (Some([32, 16, 1]), Some([4, 2, 1]));
    module.define(kernel, |b| b.ret_void());
    let launch = Compiler::new(Arch::SM_90).compile(module)?.launch;
    let geometry =
        LaunchDescription::from_json(&launch.to_json())?.kernels[0].geometry(5 * 512, &[])?;
    assert_eq!(
        (geometry.blocks, geometry.threads),
        ([8, 2, 1], [32, 16, 1])
    );
    let text = r#"define amdgpu_kernel void @k(ptr addrspace(3) %tile) "amdgpu-flat-work-group-size"="512,768" { ret void }"#;
    let kernel = &Compiler::new(Arch::GFX942)
        .compile(ompir::read(text)?)?
        .launch
        .kernels[0];
    assert_eq!(
        (kernel.block.preferred_threads, kernel.block.max_threads),
        (512, 768)
    );
    assert_eq!(
        (kernel.params[0].kind, kernel.params[0].size),
        (SharedBytes, 4)
    );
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
    let mut loaded = Loaded::of(from_clang(SOURCE, arch)?)?;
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
        &DeviceCode(ompir_example_build_script::PTX.into()),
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
    // It does not say how wide a number is, so any will do.
    let names = kernel
        .params
        .iter()
        .map(|param| (&param.name[..], param.kind));
    let values = Vec::from_iter(
        names.map(|(name, kind)| (name, &[1; 8][..if kind == Int { 4 } else { 8 }])),
    );
    assert!(kernel.params.iter().any(|param| param.kind == Int));
    assert_eq!(kernel.pack_arguments(&values, &[0, 0])?.len(), 32);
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
        trial("teams from clang", &TOOLS, teams_from_clang),
        trial(
            "a required shape is advised",
            &[],
            a_required_shape_is_advised,
        ),
        trial(
            "the largest block has its registers",
            &[Tool::Ptxas],
            the_largest_block_has_its_registers,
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
        (
            "scalars have their own kind and size",
            scalars_have_their_own_kind_and_size,
        ),
        ("clauses shape the launch", clauses_shape_the_launch),
    ];
    for arch in [Arch::SM_80, Arch::GFX942, Arch::GFX1100] {
        trials
            .extend(tests.map(|(name, test)| {
                trial(format!("{name} on {arch}"), &TOOLS, move || test(arch))
            }));
    }
    run_trials(trials);
}
