//! Reductions across teams: behind libomptarget, and in kernels that are launched from their
//! descriptions, with more teams than any buffer has slots.

use std::collections::HashSet;

use ompir::ir::{CastOp, Flags, IntPredicate, Intrinsic, Signedness::Signed, Variable};
use ompir::openmp::*;
use ompir::{Arch, Builder, Compiled, Compiler, OptLevel, Signature, Type, Value};
use ompir_harness::offload::DeviceCode;
use ompir_harness::{Llvm, Outcome, Tool, Trial, trial};
use ompir_simulator::{Device as Gpu, Launch};

use crate::case::*;
use crate::sharing::{greatest_pair, offer_scrambled};

const I128: Type = Type::int(128);

pub(crate) fn cases() -> Vec<Case> {
    cases![
        wide_integers,
        reproducible_sums,
        pooled_operators,
        arrays_that_need_copies,
        custom_arrays
    ]
}

fn update(b: &mut B<'_>, variable: Variable, op: Intrinsic, value: Value) {
    b.update(variable, |b, old| b.intrinsic(op, &[old, value]));
}

/// A number near 2<sup>64</sup>, so that almost every sum carries.
fn wide_term(b: &mut B<'_>, i: Value) -> Value {
    let i = b.cast(CastOp::SExt, i, I128);
    b.sub(b.int(I128, u64::MAX.into()), i)
}

fn wide_integers(b: &mut B<'_>, c: &mut Checks) {
    let [sum, bits, least] = [5, 0, i128::MAX].map(|first| b.variable(b.int(I128, first)));
    let clauses = TargetLoop::new()
        .reduction(Operator::Add, sum)
        .reduction(Operator::Xor, bits)
        .reduction(Operator::Min, least);
    b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(301_i64), |b, i| {
        let term = wide_term(b, i);
        b.update(sum, |b, old| b.add(old, term));
        let spread = b.shl(term, 30);
        b.update(bits, |b, old| b.xor(old, spread));
        update(b, least, Intrinsic::SMin, spread);
    });
    let terms = || (0..301).map(|i| i128::from(u64::MAX) - i);
    let xor = terms().fold(0, |bits, term| bits ^ term << 30);
    let expected = [5 + terms().sum::<i128>(), xor, terms().min().unwrap() << 30];
    for (variable, expected) in [sum, bits, least].into_iter().zip(expected) {
        c.elements(
            b,
            variable.address(),
            &[expected as i64, (expected >> 64) as i64],
        );
    }
}

fn reproducible_sums(b: &mut B<'_>, c: &mut Checks) {
    let (sum, pair, [count]) = (b.variable(3.0_f32), b.stack_array(Type::F64, 2), zeros(b));
    (0..2).for_each(|index| b.store_element(1.0, pair, index));
    let clauses = TargetLoop::new()
        .reproducible()
        .reduction(Operator::Add, sum)
        .reduction(Operator::Add, count)
        .reduction(Operator::Add, Item::array(pair, Type::F64, 2));
    b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(300), |b, i| {
        let parity = b.and(i, 1);
        let cell = Variable::at(b.element_address(Type::F64, pair, parity), Type::F64);
        [sum, count, cell]
            .into_iter()
            .for_each(|total| add_to(b, total, i));
    });
    let clauses = TargetTeams::new()
        .num_teams(5)
        .thread_limit(2)
        .reproducible();
    b.target_teams(clauses.reduction(Operator::Add, sum), |b| {
        let team = b.query(Query::TeamNum);
        add_to(b, sum, team);
    });
    c.holds(b, sum, 3 + 44_850 + 10);
    c.holds(b, count, 44_850);
    for (index, expected) in [22_351, 22_501].into_iter().enumerate() {
        let value = b.load_element(Type::F64, pair, index);
        c.is(b, value, expected);
    }
}

fn pooled_operators(b: &mut B<'_>, c: &mut Checks) {
    let length = opaque(b, 2);
    let [less, most, mask] = [[7, 7], [-5, 1000], [-1, 0xff]].map(|first| array(b, &first));
    let floats = b.stack_array(Type::F32, 2);
    (0..2).for_each(|index| b.store_element(1.0, floats, index));
    let item = |array| Item::array(array, Type::I64, length);
    let clauses = TargetLoop::new()
        .reduction(Operator::Add, item(less))
        .reduction(Operator::Max, item(most))
        .reduction(Operator::And, item(mask))
        .reduction(Operator::Add, Item::array(floats, Type::F32, length));
    b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(200_i64), |b, i| {
        let parity = b.and(i, 1);
        let old = b.load_element(Type::I64, less, parity);
        let new = b.sub(old, i);
        b.store_element(new, less, parity);
        let [most, mask] = [most, mask].map(|array| element(b, array, parity));
        update(b, most, Intrinsic::SMax, i);
        let others = b.not(i);
        b.update(mask, |b, old| b.and(others, old));
        let cell = Variable::at(b.element_address(Type::F32, floats, parity), Type::F32);
        add_to(b, cell, i);
    });
    c.elements(b, less, &[7 - 9900, 7 - 10_000]);
    c.elements(b, most, &[198, 1000]);
    c.elements(b, mask, &[!0xfe, 0]);
    let odd = b.load_element(Type::F32, floats, 1);
    c.is(b, odd, 10_001);
}

/// Bodies that are right with a copy for each thread, and would not be with atomic updates.
fn arrays_that_need_copies(b: &mut B<'_>, c: &mut Checks) {
    let length = opaque(b, 2);
    let [most, twice, passed] = [(); 3].map(|()| array(b, &[1, 2]));
    let item = |array| Item::array(array, Type::I64, length);
    let increment = callback(b, |b, [cell]| add_to(b, Variable::at(cell, Type::I64), 1));
    let clauses = (TargetLoop::new().num_teams(2).thread_limit(70))
        .reduction(Operator::Max, item(most))
        .reduction(Operator::Add, item(twice))
        .reduction(Operator::Add, item(passed));
    b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(200_i64), |b, i| {
        let parity = b.and(i, 1);
        let [most, twice, passed] = [most, twice, passed].map(|array| element(b, array, parity));
        let old = b.get(most);
        let is_more = b.icmp(IntPredicate::Sgt, i, old);
        b.if_then(is_more, |b| b.set(most, i));
        // The second store replaces the first.
        let olds = [b.get(twice), b.get(twice)];
        for (old, amount) in olds.into_iter().zip([1000, 1]) {
            let new = b.add(old, amount);
            b.set(twice, new);
        }
        b.call(increment, &[passed.address()]);
    });
    c.elements(b, most, &[198, 199]);
    c.elements(b, twice, &[101, 102]);
    c.elements(b, passed, &[101, 102]);
}

/// One that fits a slot of the buffer, and one of run-time length, which takes locks.
fn custom_arrays(b: &mut B<'_>, c: &mut Checks) {
    let (operator, pair) = greatest_pair(b);
    for length in [b.value(2), opaque(b, 2)] {
        let best = array(b, &[0; 4]);
        let clauses = (TargetLoop::new().num_teams(3).thread_limit(40))
            .reduction(operator, Item::array(best, pair, length));
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(101_i64), |b, i| {
            let parity = b.and(i, 1);
            let best = b.element_address(pair, best, parity);
            offer_scrambled(b, best, i);
        });
        let greatest = |first| {
            (first..101)
                .step_by(2)
                .map(|i| [i * 37 % 101, i])
                .max()
                .unwrap()
        };
        c.elements(b, best, &[greatest(0), greatest(1)].concat());
    }
}

/// A function's parameters: the iterations, the result, and a length.
type Parameters = [Value; 3];

fn program(options: Options, build: impl FnOnce(&mut B<'_>, Parameters)) -> Program {
    let mut program = Program::with_options("reduce", host(), options);
    let signature = Signature::new(Type::VOID, [Type::I64, Type::PTR, Type::I64]);
    program.function("run", signature, |b| {
        let parameters = [0, 1, 2].map(|index| b.param(index));
        for (name, parameter) in ["n", "out", "length"].into_iter().zip(parameters) {
            b.named(name, parameter);
        }
        build(b, parameters);
        b.ret_void();
    });
    program
}

type Setting = (Arch, OptLevel);

fn compile(
    (arch, level): Setting,
    build: impl FnOnce(&mut B<'_>, Parameters),
) -> Outcome<Compiled> {
    let module = program(Options::default(), build).device_module(arch)?;
    Ok(Compiler::new(arch).opt_level(level).compile(module)?)
}

#[derive(Clone, Copy)]
struct Run {
    blocks: u32,
    threads: u32,
    seed: u64,
    has_scratch: bool,
    iterations: u64,
    /// The 64-bit words of the result, which start at zero.
    words: usize,
}

impl Run {
    fn new(blocks: u32, threads: u32, words: usize) -> Self {
        Self {
            blocks,
            threads,
            seed: 1,
            has_scratch: true,
            iterations: u64::from(blocks * threads) + 7,
            words,
        }
    }

    fn of(self, compiled: &Compiled) -> Outcome<Vec<i64>> {
        Ok(self.on(DeviceCode::of(compiled).load()?, compiled)?.0)
    }

    /// Gives the result, and the instructions that it took.
    fn on(self, mut gpu: Gpu, compiled: &Compiled) -> Outcome<(Vec<i64>, u64)> {
        let kernel = &compiled.launch.kernels[0];
        let buffers = || kernel.scratch.iter().filter(|_| self.has_scratch);
        let scratch =
            Vec::from_iter(buffers().map(|buffer| gpu.allocate::<u8>(buffer.bytes as usize)));
        for (buffer, &address) in buffers().zip(&scratch) {
            gpu.memory.write(address, &buffer.contents(&scratch)?)?;
        }
        let out = gpu.upload(&vec![0_i64; self.words]);
        let [n, address, length] = [self.iterations, out, self.words as u64].map(u64::to_le_bytes);
        let values = [("n", &n[..]), ("out", &address), ("length", &length)];
        let mut launch = Launch::new(self.blocks, self.threads).seed(self.seed);
        launch.arguments = kernel.pack_arguments(&values, &scratch)?;
        let report = gpu.launch(&kernel.symbol, &launch)?;
        Ok((gpu.download(out, self.words)?, report.statistics.executed))
    }
}

fn float_sum(clauses: TargetLoop<'_>, b: &mut B<'_>, [n, out, _]: Parameters) {
    let sum = Variable::at(out, Type::F64);
    let clauses = clauses.reduction(Operator::Add, sum);
    b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
        // Terms that nearly cancel, so that the order shows in the last bits.
        let scrambled = b.mul(i, 37);
        let scrambled = b.urem(scrambled, 101);
        let centred = b.sub(scrambled, 50);
        let centred = b.convert(centred, Type::F64, Signed);
        let term = b.fmul(centred, 0.1);
        b.update(sum, |b, old| b.fadd(old, term));
    });
}

fn floats_are_reproducible(setting: Setting) -> Outcome {
    let results = |compiled: &Compiled, run: Run| -> Outcome<HashSet<i64>> {
        let tenths = (0..run.iterations as i64).map(|i| i * 37 % 101 - 50);
        let exact = tenths.sum::<i64>() as f64 / 10.0;
        let one = |seed| {
            let bits = Run { seed, ..run }.of(compiled)?[0];
            assert!((f64::from_bits(bits as u64) - exact).abs() < 1e-9);
            Ok(bits)
        };
        (1..4).map(one).collect()
    };
    let fixed = compile(setting, |b, parameters| {
        float_sum(TargetLoop::new().reproducible(), b, parameters)
    })?;
    for run in [Run::new(1100, 1, 1), Run::new(75, 70, 1)] {
        assert_eq!(results(&fixed, run)?.len(), 1);
    }
    let without = Run {
        has_scratch: false,
        ..Run::new(2, 2, 1)
    };
    assert!(
        without
            .of(&fixed)
            .is_err_and(|refusal| format!("{refusal:?}").contains("has no address"))
    );

    // The seeds do change the order.
    let free = compile(setting, |b, parameters| {
        float_sum(TargetLoop::new(), b, parameters)
    })?;
    assert!(free.launch.kernels[0].scratch.is_empty());
    assert!(results(&free, Run::new(1100, 1, 1))?.len() > 1);
    Ok(())
}

fn custom_operators_take_any_launch(setting: Setting) -> Outcome {
    let compiled = compile(setting, |b, [n, out, _]| {
        let pair = b.module().array_type(Type::I64, 2);
        let init = callback(b, |b, [copy, _]| b.store(b.zero(pair), copy));
        let add = |b: &mut B<'_>, into, amounts: [Value; 2]| {
            for (index, amount) in amounts.into_iter().enumerate() {
                let cell = element(b, into, index);
                add_to(b, cell, amount);
            }
        };
        let combine = callback(b, |b, [into, from]| {
            let amounts = [0, 1].map(|index| b.load_element(Type::I64, from, index));
            add(b, into, amounts);
        });
        let operator = Operator::Custom { init, combine };
        let clauses = TargetLoop::new().reduction(operator, Item::new(out, pair));
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
            let one = b.value(1_i64);
            add(b, out, [one, i]);
        });
    })?;
    assert!(
        compiled.launch.kernels[0]
            .scratch
            .iter()
            .all(|buffer| buffer.is_optional)
    );
    let without = Run {
        has_scratch: false,
        ..Run::new(20, 33, 2)
    };
    for run in [
        Run::new(4200, 1, 2),
        Run::new(67, 100, 2),
        Run::new(1, 5, 2),
        without,
    ] {
        let n = run.iterations as i64;
        assert_eq!(run.of(&compiled)?, [n, n * (n - 1) / 2]);
    }
    if let Arch::Sm(_) = setting.0 {
        // With its buffer, no team takes a lock.
        let trapping = || DeviceCode(with_before(&compiled, ".exch.", "trap;").into()).load();
        assert!(without.on(trapping()?, &compiled).is_err());
        Run::new(1100, 1, 2).on(trapping()?, &compiled)?;
    }
    Ok(())
}

/// The PTX, with `instruction` before each line that contains `mark`.
fn with_before(compiled: &Compiled, mark: &str, instruction: &str) -> String {
    let lines = compiled.assembly.lines();
    let extra = |line: &str| if line.contains(mark) { instruction } else { "" };
    lines.flat_map(|line| [extra(line), line, "\n"]).collect()
}

/// How often warps meet a barrier, found by adding an instruction to each.
fn barriers_met(compiled: &Compiled, run: Run) -> Outcome<u64> {
    let [more, fewer] = ["membar.cta;", ""].map(|instruction| {
        let gpu = DeviceCode(with_before(compiled, "barrier.", instruction).into()).load()?;
        Outcome::Ok(Run { seed: 0, ..run }.on(gpu, compiled)?.1)
    });
    Ok(more? - fewer?)
}

fn wide_sums_need_no_lock(setting: Setting) -> Outcome {
    let compiled = compile(setting, |b, [n, out, _]| {
        let sum = Variable::at(out, I128);
        let clauses = TargetLoop::new().reduction(Operator::Add, sum);
        b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
            let term = wide_term(b, i);
            b.update(sum, |b, old| b.add(old, term));
        });
    })?;
    assert!(compiled.launch.kernels[0].scratch.is_empty());
    assert!(
        ![".exch.", ".cas.", "atomic_swap", "cmpswap"]
            .iter()
            .any(|word| compiled.assembly.contains(word))
    );
    let run = Run::new(1100, 2, 2);
    let sum: i128 = (0..run.iterations).map(|i| i128::from(u64::MAX - i)).sum();
    assert_eq!(run.of(&compiled)?, [sum as i64, (sum >> 64) as i64]);
    Ok(())
}

/// Adds each iteration's number to the bin that it picks, of `bins`.
fn histogram(b: &mut B<'_>, [n, out, _]: Parameters, bins: Value) {
    let clauses = TargetLoop::new().reduction(Operator::Add, Item::array(out, Type::I64, bins));
    b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |b, i| {
        let bin = b.urem(i, bins);
        let cell = element(b, out, bin);
        add_to(b, cell, i);
    });
}

fn check_histogram(compiled: &Compiled, run: Run) -> Outcome {
    let bin = |first| {
        (first..run.iterations as i64)
            .step_by(run.words)
            .sum::<i64>()
    };
    assert_eq!(
        run.of(compiled)?,
        Vec::from_iter((0..run.words as i64).map(bin))
    );
    Ok(())
}

fn arrays_of_run_time_length_take_no_stack(setting: Setting) -> Outcome {
    let compiled = compile(setting, |b, parameters| {
        histogram(b, parameters, parameters[2])
    })?;
    assert!(!compiled.launch.kernels[0].resources.has_dynamic_stack);
    assert!(!compiled.assembly.contains("heap"));
    // Shared memory has room for 512.
    for (blocks, threads, bins) in [(1100, 2, 3), (9, 100, 512), (9, 100, 513), (30, 128, 3000)] {
        check_histogram(&compiled, Run::new(blocks, threads, bins))?;
    }
    Ok(())
}

fn arrays_pass_between_warps_in_pieces(setting: Setting) -> Outcome {
    const BINS: usize = 200;
    let compiled = compile(setting, |b, parameters| {
        let bins = b.value(BINS as i64);
        histogram(b, parameters, bins);
    })?;
    let run = Run::new(1, 128, BINS);
    check_histogram(
        &compiled,
        Run {
            iterations: 500,
            ..run
        },
    )?;
    check_histogram(&compiled, Run::new(2, 70, BINS))?;
    if let Arch::Sm(_) = setting.0 {
        // Four warps, two pieces.
        assert_eq!(barriers_met(&compiled, run)?, 4 * 2 * 2);
    }
    Ok(())
}

fn what_cannot_be_reproduced_is_refused() -> Outcome {
    let refusal = |options, length: Option<u64>| {
        let program = program(options, |b, [n, out, unknown]| {
            let length = length.map_or(unknown, |length| b.value(length));
            let clauses = (TargetLoop::new().reproducible())
                .reduction(Operator::Add, Item::array(out, Type::F64, length));
            b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(n), |_, _| {});
        });
        program
            .device_module(Device::Cpu)
            .expect("the clause means nothing there");
        program
            .device_module(Arch::SM_80)
            .expect_err("it cannot be done")
            .to_string()
    };
    let (latest, old) = (
        Options::default(),
        Options::default().argument_version(ArgumentVersion::V2),
    );
    assert!(refusal(latest, None).contains("a reproducible reduction of run-time length"));
    assert!(refusal(latest, Some(10_000)).contains("over 256 MiB"));
    assert!(refusal(old, Some(1)).contains("version 2"));
    Ok(())
}

fn contraction_reaches_a_kernel() -> Outcome {
    let axpy = |arch, flags| {
        let compiled = compile((arch, OptLevel::O2), |b, [n, out, _]| {
            b.set_fast_math(flags);
            b.target_teams_distribute_parallel_for(
                TargetLoop::new(),
                LoopRange::up_to(n),
                |b, i| {
                    let cell = Variable::at(b.element_address(Type::F32, out, i), Type::F32);
                    b.update(cell, |b, old| {
                        let product = b.fmul(old, 2.5);
                        b.fadd(product, old)
                    });
                },
            );
        });
        Outcome::Ok(compiled?.assembly)
    };
    assert!(axpy(Arch::SM_80, Flags::empty())?.contains("mul.rn"));
    assert!(!axpy(Arch::SM_80, Flags::CONTRACT)?.contains("mul.rn"));
    assert!(!axpy(Arch::GFX942, Flags::empty())?.contains("v_fma"));
    assert!(axpy(Arch::GFX942, Flags::CONTRACT)?.contains("v_fma"));
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    type Test = fn(Setting) -> Outcome;
    let tests: [(&str, Test); 5] = [
        ("floats are reproducible", floats_are_reproducible),
        (
            "custom operators take any launch",
            custom_operators_take_any_launch,
        ),
        ("wide sums need no lock", wide_sums_need_no_lock),
        (
            "arrays of run-time length take no stack",
            arrays_of_run_time_length_take_no_stack,
        ),
        (
            "arrays pass between warps in pieces",
            arrays_pass_between_warps_in_pieces,
        ),
    ];
    let settings = [
        (Arch::SM_80, OptLevel::O2),
        (Arch::SM_80, OptLevel::O0),
        (Arch::GFX942, OptLevel::O2),
        (Arch::GFX1100, OptLevel::O0),
    ];
    let mut trials = vec![
        trial(
            "across teams: refusals",
            &[],
            what_cannot_be_reproduced_is_refused,
        ),
        trial(
            "across teams: contraction",
            &[],
            contraction_reaches_a_kernel,
        ),
    ];
    for (name, test) in tests {
        trials.extend(settings.map(|setting @ (arch, level)| {
            let name = format!("across teams: {name}: {arch} {level:?}");
            trial(name, &[Tool::LlvmObjdump(Llvm::V22)], move || test(setting))
        }));
    }
    trials
}
