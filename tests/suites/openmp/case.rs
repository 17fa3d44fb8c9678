//! Cases: small programs whose results are known. Many go into one executable, which prints a
//! line of results for each.

use std::fmt::Write;
use std::panic::Location;
use std::process::Output;

use ompir::ir::{Func, IntPredicate, Ordering, RmwOp, Signedness, Variable};
use ompir::openmp::{Map, OmpBuilder, Options, Place, Program, TargetRegion};
use ompir::{Builder, ModuleBuilder, Signature, Target, Type, Value};
use ompir_harness::Outcome;

pub(crate) type B<'p> = OmpBuilder<'p>;

const MAX_RESULTS: u64 = 400;
/// What a result holds until the program sets it.
const UNSET: u8 = 0x55;
/// A program that hangs is stopped after so many seconds.
const PATIENCE: i32 = 300;

type Build = dyn Fn(&mut B<'_>, &mut Checks);

pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) build: Box<Build>,
}

/// Makes a case of each function, under its name.
macro_rules! cases {
    ($($function:ident),* $(,)?) => {
        vec![$($crate::case::Case { name: stringify!($function).to_owned(), build: Box::new($function) }),*]
    };
}
pub(crate) use cases;

/// The results of one case, and what they should be.
pub(crate) struct Checks {
    results: Value,
    expected: Vec<(i64, &'static Location<'static>)>,
}

impl Checks {
    /// An integer, read as signed, or a float with an integral value.
    #[track_caller]
    pub(crate) fn is(&mut self, b: &mut B<'_>, value: Value, expected: i64) {
        let signedness = if b.type_of(value) == Type::I1 {
            Signedness::Unsigned
        } else {
            Signedness::Signed
        };
        let value = b.convert(value, Type::I64, signedness);
        b.store_element(value, self.results, self.expected.len());
        self.expected.push((expected, Location::caller()));
    }

    #[track_caller]
    pub(crate) fn holds(&mut self, b: &mut B<'_>, variable: Variable, expected: i64) {
        let value = b.get(variable);
        self.is(b, value, expected);
    }

    /// The `i64`s from `array` on.
    #[track_caller]
    pub(crate) fn elements(&mut self, b: &mut B<'_>, array: Value, expected: &[i64]) {
        for (index, &expected) in expected.iter().enumerate() {
            let value = b.load_element(Type::I64, array, index);
            self.is(b, value, expected);
        }
    }

    /// Two integers or pointers, which are known only at run time.
    #[track_caller]
    pub(crate) fn same(&mut self, b: &mut B<'_>, left: Value, right: Value) {
        let [left, right] =
            [left, right].map(|value| b.convert(value, Type::I64, Signedness::Signed));
        let difference = b.sub(left, right);
        self.is(b, difference, 0);
    }

    #[track_caller]
    pub(crate) fn equal(&mut self, b: &mut B<'_>, left: Variable, right: Variable) {
        let (left, right) = (b.get(left), b.get(right));
        self.same(b, left, right);
    }
}

/// A program of cases.
pub(crate) struct Suite {
    pub(crate) program: Program,
    cases: Vec<(String, Func, Checks)>,
}

impl Suite {
    /// `direct` cases run on the host. Each of `offloaded` is called from a target region, so
    /// its constructs are orphaned. `OMPIR_CASE` keeps only the cases whose names contain it.
    pub(crate) fn new(options: Options, direct: Vec<Case>, offloaded: Vec<Case>) -> Self {
        let mut suite = Self {
            program: Program::with_options("suite", host(), options),
            cases: Vec::new(),
        };
        let filter = std::env::var("OMPIR_CASE").unwrap_or_default();
        let all = direct
            .into_iter()
            .map(|case| (case, false))
            .chain(offloaded.into_iter().map(|case| (case, true)));
        for (case, is_offloaded) in all.filter(|(case, _)| case.name.contains(&filter)) {
            suite.add(case, is_offloaded);
        }
        suite
            .program
            .function("main", Signature::new(Type::I32, []), |b| {
                let (patience, results) = (
                    b.value(PATIENCE),
                    b.stack_slot(b.module().array_type(Type::I64, MAX_RESULTS)),
                );
                b.call_external("alarm", Signature::new(Type::I32, [Type::I32]), &[patience]);
                for (name, func, checks) in &suite.cases {
                    b.fill_memory(results, UNSET, 8 * MAX_RESULTS, ompir::ir::Align::ONE);
                    b.call(*func, &[results]);
                    b.printf(name, &[]);
                    b.for_range(0, checks.expected.len(), |b, index| {
                        let result = b.load_element(Type::I64, results, index);
                        b.printf(" %lld", &[result]);
                    });
                    b.printf("\n", &[]);
                    b.call_external(
                        "fflush",
                        Signature::new(Type::I32, [Type::PTR]),
                        &[b.zero(Type::PTR)],
                    );
                }
                b.ret(0);
            });
        suite
    }

    fn add(&mut self, case: Case, is_offloaded: bool) {
        let signature = || Signature::new(Type::VOID, [Type::PTR]);
        let mut checks = None;
        let mut func = self
            .program
            .internal_function(&case.name, signature(), |b| {
                let results = b.param(0);
                (case.build)(
                    b,
                    checks.insert(Checks {
                        results,
                        expected: Vec::new(),
                    }),
                );
                b.ret_void();
            });
        let checks = checks.expect("the function has been built");
        let count = checks.expected.len();
        assert!(
            (1..=MAX_RESULTS as usize).contains(&count),
            "{} has {count} checks",
            case.name
        );
        if is_offloaded {
            let inner = func;
            func =
                self.program
                    .internal_function(&format!("run_{}", case.name), signature(), |b| {
                        let results = b.param(0);
                        b.target(
                            TargetRegion::new().map(Map::tofrom(Place::array(
                                results,
                                Type::I64,
                                count,
                            ))),
                            |b| b.call(inner, &[results]),
                        );
                        b.ret_void();
                    });
        }
        self.cases.push((case.name, func, checks));
    }

    /// Checks the results and the exit status of a run with these `settings`.
    pub(crate) fn judge_run(&self, output: Output, settings: &[(&str, &str)]) -> Outcome {
        let verdict = self.judge(&String::from_utf8(output.stdout)?);
        if verdict.is_ok() && output.status.success() {
            return Ok(());
        }
        let complaints = verdict
            .err()
            .and_then(|failure| failure.message().map(str::to_owned))
            .unwrap_or_default();
        Err(format!(
            "with {settings:?}: {}\n{complaints}\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        )
        .into())
    }

    /// Compares what the program printed with what it should have.
    pub(crate) fn judge(&self, output: &str) -> Outcome {
        let (mut complaints, mut lines) = (String::new(), output.lines());
        for (name, _, checks) in &self.cases {
            let Some(line) = lines.next() else {
                return Err(format!("{complaints}{name} did not finish").into());
            };
            let found: Vec<i64> = line
                .split(' ')
                .skip(1)
                .map(str::parse)
                .collect::<Result<_, _>>()?;
            assert_eq!(found.len(), checks.expected.len(), "{line}");
            for (index, (found, (expected, place))) in found
                .iter()
                .zip(&checks.expected)
                .enumerate()
                .filter(|(_, (found, check))| **found != check.0)
            {
                writeln!(
                    complaints,
                    "{name}, result {index} ({place}): {found} instead of {expected}"
                )?;
            }
        }
        if complaints.is_empty() {
            Ok(())
        } else {
            Err(complaints.into())
        }
    }
}

pub(crate) fn host() -> Target {
    Target::host().unwrap_or(Target::X86_64Linux)
}

/// `variable += amount`, for any two integer types.
pub(crate) fn add_to(b: &mut B<'_>, variable: Variable, amount: impl Into<ompir::ir::Operand>) {
    let amount = b.value(amount);
    let amount = b.convert(amount, variable.ty(), Signedness::Signed);
    b.update(variable, |b, old| {
        if variable.ty().is_float() {
            b.fadd(old, amount)
        } else {
            b.add(old, amount)
        }
    });
}

pub(crate) fn add_atomically(
    b: &mut B<'_>,
    variable: Variable,
    amount: impl Into<ompir::ir::Operand>,
) -> Value {
    let amount = b.value(amount);
    let amount = b.convert(amount, variable.ty(), Signedness::Signed);
    b.atomic_update(variable, RmwOp::Add, amount, Ordering::Relaxed)
        .old
}

/// `variable = 10 * variable + digit`, which shows the order of events.
pub(crate) fn append_digit(
    b: &mut B<'_>,
    variable: Variable,
    digit: impl Into<ompir::ir::Operand>,
) {
    b.update(variable, |b, old| b.mul(old, 10));
    add_to(b, variable, digit);
}

/// Counts it in `faults` if `left` and `right` differ.
pub(crate) fn count_if_unequal(
    b: &mut B<'_>,
    faults: Variable,
    left: Value,
    right: impl Into<ompir::ir::Operand>,
) {
    let differs = b.icmp(IntPredicate::Ne, left, right);
    b.if_then(differs, |b| add_atomically(b, faults, 1));
}

pub(crate) fn zeros<const N: usize>(b: &mut B<'_>) -> [Variable; N] {
    [0_i64; N].map(|zero| b.variable(zero))
}

/// A stack array of `i64`s.
pub(crate) fn array(b: &mut B<'_>, elements: &[i64]) -> Value {
    let array = b.stack_slot(b.module().array_type(Type::I64, elements.len() as u64));
    elements
        .iter()
        .enumerate()
        .for_each(|(index, &element)| b.store_element(element, array, index));
    array
}

pub(crate) fn element(
    b: &mut B<'_>,
    array: Value,
    index: impl Into<ompir::ir::Operand>,
) -> Variable {
    Variable::at(b.element_address(Type::I64, array, index), Type::I64)
}

/// `value`, but not as a constant.
pub(crate) fn opaque(b: &mut B<'_>, value: impl Into<ompir::ir::Operand>) -> Value {
    let value = b.value(value);
    b.freeze(value)
}

/// A `void` function of so many pointers.
pub(crate) fn callback<const N: usize>(
    b: &mut B<'_>,
    build: impl FnOnce(&mut B<'_>, [Value; N]),
) -> Func {
    b.program().internal_function(
        "callback",
        Signature::new(Type::VOID, [Type::PTR; N]),
        |b| {
            let params = std::array::from_fn(|index| b.param(index));
            build(b, params);
            b.ret_void();
        },
    )
}

/// A new global `i64`, which devices have too.
pub(crate) fn device_counter(b: &mut B<'_>) -> Variable {
    let global = global(b, 0);
    b.program().declare_target(global);
    Variable::at(b.address_of(global), Type::I64)
}

pub(crate) fn global(b: &mut B<'_>, initial: i64) -> ompir::ir::Global {
    let module = b.module_mut();
    let global = module.add_global("global", Type::I64);
    module[global].initializer = Some(module.const_int(Type::I64, initial.into()));
    module[global].symbol.linkage = ompir::ir::Linkage::Internal;
    global
}
