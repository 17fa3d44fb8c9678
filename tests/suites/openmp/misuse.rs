//! Each misuse gives an error that says what is wrong, at the line that is to blame.

use ompir::ir::{Block, GpuBuilder, Ordering, Origin};
use ompir::openmp::*;
use ompir::{Arch, Builder, Error, ModuleBuilder, Signature, Type, Value};
use ompir_harness::{Outcome, Trial, trial};

use crate::case::*;

/// Builds a function, and gives the line that the error should name.
type Build = fn(&mut B<'_>) -> u32;

/// Runs the code, and gives the line that it starts on.
macro_rules! here {
    ($code:expr) => {{
        _ = $code;
        line!()
    }};
}

fn named(b: &mut B<'_>, name: &str) -> ompir::ir::Variable {
    let variable = b.variable(b.zero(b.module().struct_type([Type::I64; 2])));
    b.named(name, variable.address());
    variable
}

fn idle(_: &mut B<'_>) {}

/// A value and a block of a function that is longer than any other here.
fn foreign(b: &mut B<'_>) -> (Value, Block) {
    let mut last = None;
    callback(b, |b, []| {
        for _ in 0..200 {
            let always = b.value(true);
            last = Some(b.if_then(always, |b| (b.stack_slot(Type::I64), b.current_block())));
        }
    });
    last.expect("the function has been built")
}

fn map_both(first: Map, second: Map) -> TargetRegion<'static> {
    TargetRegion::new().map(first).map(second)
}

const ANYWHERE: &[(&str, Build)] = &[
    ("a value is used outside the `parallel` region", |b| {
        let inside = b.parallel(Parallel::new(), |b| b.query(Query::ThreadNum));
        here!(b.add(inside, 1))
    }),
    ("a value is used outside the `critical` region", |b| {
        let inside = b.critical("", |b| b.query(Query::ThreadNum));
        b.task(Task::new(), |b| here!(b.add(inside, 1)))
    }),
    ("a branch leaves the `single` region", |b| {
        let outside = b.new_block("outside");
        let line = b.single(Single::new(), |b| here!(b.br(outside)));
        b.switch_to(outside);
        line
    }),
    ("a branch leaves the `parallel` region", |b| {
        b.repeat(|b| b.parallel(Parallel::new(), |b| here!(b.break_loop())))
    }),
    ("a branch leaves the `for` region", |b| {
        b.for_loop(For::new(), LoopRange::up_to(4), |b, _| {
            here!(b.break_loop())
        })
    }),
    ("a branch enters the `masked` region", |b| {
        let inside = b.masked(0, |b| b.repeat(|b| b.current_block()));
        here!(b.br(inside))
    }),
    ("a `task` region cannot return", |b| {
        b.task(Task::new(), |b| here!(b.ret_void()))
    }),
    ("`barrier` cannot stand inside `critical`", |b| {
        b.critical("", |b| here!(b.barrier()))
    }),
    ("`single` cannot stand inside `for`", |b| {
        b.for_loop(For::new(), LoopRange::up_to(4), |b, _| {
            here!(b.single(Single::new(), idle))
        })
    }),
    ("`teams` cannot stand inside `parallel`", |b| {
        b.parallel(Parallel::new(), |b| here!(b.teams(Teams::new(), idle)))
    }),
    ("`target` cannot stand inside `target`", |b| {
        b.target(TargetRegion::new(), |b| {
            here!(b.target(TargetRegion::new(), idle))
        })
    }),
    ("`parallel` cannot stand inside `simd`", |b| {
        b.simd(Simd::new(), LoopRange::up_to(4), |b, _| {
            here!(b.parallel(Parallel::new(), idle))
        })
    }),
    ("`critical(a)` inside itself", |b| {
        b.critical("a", |b| here!(b.critical("a", idle)))
    }),
    ("`ordered` is not directly inside a loop", |b| {
        b.for_loop(For::new(), LoopRange::up_to(4), |b, _| {
            here!(b.ordered(idle))
        })
    }),
    ("[1] does not lead to an earlier iteration", |b| {
        b.for_loop(For::new().doacross(1), LoopRange::up_to(4), |b, _| {
            here!(b.doacross_wait(&[1]))
        })
    }),
    (
        "`cancel` is not directly inside a cancellable `parallel`",
        |b| b.parallel(Parallel::new(), |b| here!(b.cancel(Cancel::Parallel))),
    ),
    ("`cancel` is not directly inside a cancellable `for`", |b| {
        here!(b.cancel(Cancel::For))
    }),
    ("`cancellation point` is not directly inside", |b| {
        b.parallel(Parallel::new().cancellable(), |b| {
            b.masked(0, |b| here!(b.cancellation_point(Cancel::Parallel)))
        })
    }),
    ("must end its block with a branch", |b| {
        let (directive, allowed) = (Directive::Parallel, Cancellation::Allowed);
        here!(b.custom_region(directive, allowed, |b| b.barrier(), idle))
    }),
    ("a cancellable `for` cannot be `nowait`", |b| {
        let clauses = For::new().cancellable().nowait();
        here!(b.for_loop(clauses, LoopRange::up_to(4), |_, _| {}))
    }),
    ("a loop's step must not be zero", |b| {
        here!(b.canonical_loop(LoopRange::up_to(4).step(0), |_, _| {}))
    }),
    ("a loop's bounds must be integers", |b| {
        here!(b.canonical_loop(LoopRange::up_to(4.0), |_, _| {}))
    }),
    ("must have fewer than 2^63", |b| {
        let everything = LoopRange::new(i64::MIN, i64::MAX).inclusive();
        here!(b.canonical_loop(everything, |_, _| {}))
    }),
    ("the bound 200 does not fit a signed i8", |b| {
        here!(b.canonical_loop(LoopRange::up_to(200_u8), |_, _| {}))
    }),
    ("the bound 3000000000 does not fit a signed i32", |b| {
        here!(b.for_range(0, 3_000_000_000_u32, |_, _| {}))
    }),
    ("1208925819614629174706176 does not fit a signed i64", |b| {
        let nest = [LoopRange::up_to(1_i64 << 40); 2];
        here!(b.parallel_for(ParallelFor::new(), nest, |_, _| {}))
    }),
    ("a nest needs at least one loop", |b| {
        here!(b.canonical_loop([] as [LoopRange; 0], |_, _| {}))
    }),
    ("4294967296 does not fit a signed i32", |b| {
        here!(b.parallel(Parallel::new().num_threads(1_i64 << 32), idle))
    }),
    ("`num_threads` must be positive", |b| {
        here!(b.parallel(Parallel::new().num_threads(0), idle))
    }),
    ("`num_teams` must be positive", |b| {
        here!(b.target_teams(TargetTeams::new().num_teams(-1), idle))
    }),
    ("`thread_limit` must be positive", |b| {
        here!(b.target(TargetRegion::new().thread_limit(0), idle))
    }),
    ("`allocate` has a negative length", |b| {
        here!(b.allocate(Allocator::Default, Type::I8, -1, |_, _| {}))
    }),
    ("the count must be an integer", |b| {
        here!(b.for_each_in_grid(b.float(Type::F32, 1.0), |_, _| {}))
    }),
    ("cannot hold a zero byte", |b| {
        here!(b.critical("a\0", idle))
    }),
    ("the call has 2 arguments, but the callee takes 0", |b| {
        let (init, combine) = (callback(b, |_, [_, _]| {}), callback(b, |_, []| {}));
        let clauses = Parallel::new().reduction(Operator::Custom { init, combine }, named(b, "x"));
        here!(b.parallel(clauses, idle))
    }),
    ("a value of another function is used", |b| {
        let (address, _) = foreign(b);
        b.parallel(Parallel::new(), |b| here!(b.load(Type::I64, address)))
    }),
    ("a value of another function", |b| {
        let place = Place::new(foreign(b).0, Type::I64);
        here!(b.target(TargetRegion::new().map(Map::to(place)), idle))
    }),
    ("a block of another function", |b| {
        let (_, block) = foreign(b);
        here!(b.switch_to(block))
    }),
    ("`x`: the path does not fit", |b| {
        let mut layout = Descriptor::flang(3);
        layout.dimension_size = u64::MAX;
        let x = Place::from(named(b, "x")).described_array(layout);
        here!(b.target(TargetRegion::new().map(Map::to(x)), idle))
    }),
    ("`x` is named in both `private` and `firstprivate`", |b| {
        let x = named(b, "x");
        here!(b.parallel(Parallel::new().private(x).firstprivate(x), idle))
    }),
    ("Xor does not apply to `x`", |b| {
        let x = named(b, "x");
        here!(b.parallel(Parallel::new().reduction(Operator::Xor, x), idle))
    }),
    ("`atomic` does not take values of type i128", |b| {
        let wide = b.variable(0_i128);
        here!(b.atomic_read(wide, Ordering::Relaxed))
    }),
    ("`x` is mapped with both `to` and `from`", |b| {
        let x = named(b, "x");
        here!(b.target(map_both(Map::to(x), Map::from(x)), idle))
    }),
    ("the maps of `x` and `x.1` overlap", |b| {
        let x = named(b, "x");
        let clauses = map_both(Map::to(x), Map::to(Place::from(x).field(1)));
        here!(b.target(clauses, idle))
    }),
    ("the maps of `x[0:3]` and `x[2:2]` overlap", |b| {
        let x = Place::new(named(b, "x").address(), Type::I32);
        let clauses = map_both(Map::to(x.clone().section(0, 3)), Map::from(x.section(2, 2)));
        here!(b.target(clauses, idle))
    }),
    ("`x` is both mapped and private", |b| {
        let x = named(b, "x");
        here!(b.target(TargetRegion::new().map(Map::to(x)).private(x), idle))
    }),
    ("`target enter data` cannot map `x` with `from`", |b| {
        let x = named(b, "x");
        here!(b.target_enter_data(Transfer::new().map(Map::from(x))))
    }),
    ("`x[0:16]` has the type void, which has no size", |b| {
        let x = Place::array(named(b, "x").address(), Type::VOID, 16);
        here!(b.target(TargetRegion::new().map(Map::to(x)), idle))
    }),
    ("`x[0:2]` is not contiguous", |b| {
        let x = Place::new(named(b, "x").address(), Type::I32).strided(0, 2, 2);
        here!(b.target(TargetRegion::new().map(Map::to(x)), idle))
    }),
    ("`x.7`: the path does not fit", |b| {
        let x = Place::from(named(b, "x")).field(7);
        here!(b.target(TargetRegion::new().map(Map::to(x)), idle))
    }),
    ("must be computed outside the `target` region", |b| {
        b.target(TargetRegion::new(), |b| {
            let count = opaque(b, 2);
            here!(b.teams(Teams::new().num_teams(count), idle))
        })
    }),
    ("nothing with an effect can stand beside `teams`", |b| {
        let [x] = zeros(b);
        b.target(TargetRegion::new(), |b| {
            b.teams(Teams::new(), idle);
            here!(b.set(x, 1))
        })
    }),
    ("an address that a branch before it chose", |b| {
        let (x, yes) = (named(b, "x"), opaque(b, true));
        let member = |index| move |b: &mut B<'_>| b.field_address(x.ty(), x.address(), index);
        let chosen = b.if_else_value(yes, member(0), member(1));
        here!(b.parallel(Parallel::new().private(x), |b| b.store(1, chosen)))
    }),
    ("200 does not fit a signed i8", |b| {
        let x = b.variable(0_i8);
        here!(b.atomic_update(x, ompir::ir::RmwOp::Max, 200, Ordering::Relaxed))
    }),
    ("reverse offload", |b| {
        here!(b.target(TargetRegion::new().ancestor(), idle))
    }),
    ("reverse offload", |b| {
        here!(b.program().require(Requirement::ReverseOffload))
    }),
    ("version 2 of the kernel arguments cannot carry", |b| {
        let id = b.program().external_kernel("own");
        let launch = KernelLaunch::new(b.address_of(id)).needs_launch_environment();
        here!(b.launch_kernel(launch, idle))
    }),
];

/// What only lowering for a GPU finds.
const ON_A_GPU: &[(&str, Build)] = &[
    (
        "uses @global, which is not declared target; it is reached through @f.target -> @callback",
        |b| {
            let (variable, mut line) = (global(b, 0), 0);
            let function = callback(b, |b, []| {
                line = here!(b.store(1_i64, b.address_of(variable)))
            });
            b.target(TargetRegion::new(), |b| b.call(function, &[]));
            line
        },
    ),
    ("a target construct is not supported on gfx942", |b| {
        let mut line = 0;
        let function = callback(b, |b, []| line = here!(b.target(TargetRegion::new(), idle)));
        b.target(TargetRegion::new(), |b| b.call(function, &[]));
        line
    }),
    ("{ i8, i128 } has another layout on gfx942", |b| {
        let x = b.unset_variable(b.module().struct_type([Type::I8, Type::I128]));
        here!(b.target(TargetRegion::new().map(Map::to(x)), idle))
    }),
];

fn program(build: Build) -> (Program, u32) {
    let mut program = Program::with_options(
        "misuse",
        host(),
        Options::default().argument_version(ArgumentVersion::V2),
    );
    let mut line = 0;
    program.function("f", Signature::new(Type::VOID, []), |b| {
        line = build(b);
        b.printf("the builder goes on\n", &[]);
        b.ret_void();
    });
    (program, line)
}

fn check(error: Option<Error>, message: &str, line: u32) -> Outcome {
    let error = error.ok_or_else(|| format!("no error says: {message}"))?;
    // The formatter may have put the call on a line of its own, below that of `here!`.
    let is_here = matches!(error.origin(), Origin::Rust(place) if place.file() == file!() && (line..=line + 1).contains(&place.line()));
    if is_here && error.message().contains(message) {
        Ok(())
    } else {
        Err(format!("expected line {line} and: {message}\nfound {error}").into())
    }
}

pub(crate) fn trials() -> Vec<Trial> {
    let anywhere = ANYWHERE.iter().map(|&(message, build)| {
        trial(format!("misuse: {message}"), &[], move || {
            let (program, line) = program(build);
            check(program.host_module(&[]).err(), message, line)?;
            check(program.device_module(Arch::SM_80).err(), message, line)
        })
    });
    let on_a_gpu = ON_A_GPU.iter().map(|&(message, build)| {
        trial(format!("misuse: {message}"), &[], move || {
            let (program, line) = program(build);
            program.host_module(&[])?;
            check(program.device_module(Arch::GFX942).err(), message, line)
        })
    });
    anywhere.chain(on_a_gpu).collect()
}
