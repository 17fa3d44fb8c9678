//! From statements to an OpenMP program. Every number is an `f64`. An outermost loop runs on the
//! device, and arrays stay there from one statement to the next.

use ompir::ir::{
    BinaryOp, DebugType, Encoding, FloatPredicate, IntPredicate, Intrinsic, Signedness,
};
use ompir::openmp::{self, LoopRange, Map, OmpBuilder, Place, Program, TargetLoop, Transfer};
use ompir::{Builder, Module, ModuleBuilder, Signature, Target, Type, Value};

use crate::syntax::{Expr, Line, Operator, Range, Reducer, Statement};

/// Regions hand back what their closures do, so `?` works through them.
type Translation<T> = Result<T, String>;

#[derive(Clone, Copy)]
enum Binding {
    Number(Value),
    Array { data: Value, len: Value },
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Host,
    Device,
}

/// The language's types, as a debugger shows them.
#[derive(Clone, Copy)]
struct DebugTypes {
    number: DebugType,
    array: DebugType,
}

impl DebugTypes {
    fn new(module: &mut Module) -> Self {
        let number = module.debug_scalar("number", Type::F64, Encoding::Float);
        let members = [
            ("data", module.debug_pointer(number)),
            (
                "len",
                module.debug_scalar("count", Type::I64, Encoding::Signed),
            ),
        ];
        let ty = module.struct_type([Type::PTR, Type::I64]);
        let array = module.debug_struct("array", ty, &members);
        Self { number, array }
    }
}

/// What the code at one place can see.
#[derive(Clone)]
struct Scope<'s> {
    path: &'s str,
    types: DebugTypes,
    line: u32,
    side: Side,
    bindings: Vec<(&'s str, Binding)>,
}

pub(crate) fn program(path: &str, lines: &[Line<'_>]) -> Translation<Program> {
    let mut program = Program::new("arrays", Target::host().unwrap_or(Target::X86_64Linux));
    let main = program
        .module_mut()
        .declare_function("main", Signature::new(Type::I32, []));
    program.define(main, |b| {
        let mut scope = Scope {
            path,
            types: DebugTypes::new(b.module_mut()),
            line: 0,
            side: Side::Host,
            bindings: Vec::new(),
        };
        for (line, statement) in lines {
            scope.go_to_line(b, *line);
            scope
                .statement(b, statement)
                .map_err(|why| format!("{line}: {why}"))?;
        }
        b.printf("ok\n", &[]);
        b.ret(0);
        Translation::Ok(())
    })?;
    Ok(program)
}

impl<'s> Scope<'s> {
    fn go_to_line(&mut self, b: &mut OmpBuilder<'_>, line: u32) {
        self.line = line;
        b.set_source_loc(b.module().source_loc(self.path, line, 1));
    }

    fn statement(&mut self, b: &mut OmpBuilder<'_>, statement: &Statement<'s>) -> Translation<()> {
        match *statement {
            Statement::Let(name, expr) => {
                let value = self.expr(b, expr)?;
                b.describe_local(name, self.types.number, value);
                self.bindings
                    .push((name, Binding::Number(b.named(name, value))));
            }
            Statement::Array(name, range, element, line) => {
                let array = self.array(b, name, range, element, line)?;
                self.bindings.push((name, array));
            }
            Statement::Print(expr) => {
                let value = self.expr(b, expr)?;
                b.printf("%.10g\n", &[value]);
            }
            Statement::Check(left, right) => {
                let (left, right) = (self.expr(b, left)?, self.expr(b, right)?);
                let difference = b.fsub(left, right);
                let [error, size] =
                    [difference, right].map(|value| b.intrinsic(Intrinsic::FAbs, &[value]));
                let tolerance = b.intrinsic(
                    Intrinsic::Fma,
                    &[size, b.float(Type::F64, 1e-9), b.float(Type::F64, 1e-12)],
                );
                let is_off = b.fcmp(FloatPredicate::Ugt, error, tolerance);
                self.fail_if(b, is_off, "%g is not %g", &[left, right]);
            }
        }
        Ok(())
    }

    fn array(
        &self,
        b: &mut OmpBuilder<'_>,
        name: &str,
        range: Range<'s>,
        element: &Expr<'s>,
        element_line: u32,
    ) -> Translation<Binding> {
        let len = self.integer(b, range.end)?;
        let data = b.call_external(
            "calloc",
            Signature::new(Type::PTR, [Type::I64, Type::I64]),
            &[len, b.int(Type::I64, 8)],
        );
        let has_failed = b.icmp(IntPredicate::Eq, data, 0);
        self.fail_if(b, has_failed, "no room for %lld numbers", &[len]);
        let both = b.insert_value(b.poison(self.types.array.ty()), data, &[0]);
        let both = b.insert_value(both, len, &[1]);
        b.describe_local(name, self.types.array, both);
        b.target_enter_data(
            Transfer::new().map(Map::alloc(Place::array(data, Type::F64, len).named(name))),
        );
        b.target_teams_distribute_parallel_for(
            TargetLoop::new(),
            LoopRange::up_to(len),
            |b, index| {
                self.inside(b, range, index, |b, mut inner| {
                    inner.go_to_line(b, element_line);
                    let value = inner.expr(b, element)?;
                    b.store_element(value, data, index);
                    inner.go_to_line(b, self.line);
                    Translation::Ok(())
                })
            },
        )?;
        let data = b.named(name, data);
        Ok(Binding::Array { data, len })
    }

    fn expr(&self, b: &mut OmpBuilder<'_>, expr: &Expr<'s>) -> Translation<Value> {
        Ok(match *expr {
            Expr::Number(number) => b.value(number),
            Expr::Name(name) => match self.look_up(name)? {
                Binding::Number(value) => value,
                Binding::Array { .. } => return Err(format!("the array `{name}` needs an index")),
            },
            Expr::Element(name, index) => self.element(b, name, index)?,
            Expr::Binary(operator, left, right) => {
                let op = match operator {
                    Operator::Add => BinaryOp::FAdd,
                    Operator::Subtract => BinaryOp::FSub,
                    Operator::Multiply => BinaryOp::FMul,
                    Operator::Divide => BinaryOp::FDiv,
                };
                let (left, right) = (self.expr(b, left)?, self.expr(b, right)?);
                b.binary(op, left, right)
            }
            Expr::Call(name, argument) => {
                let function = match name {
                    "abs" => Intrinsic::FAbs,
                    "sqrt" => Intrinsic::Sqrt,
                    "exp" => Intrinsic::Exp,
                    "log" => Intrinsic::Log,
                    "sin" => Intrinsic::Sin,
                    "cos" => Intrinsic::Cos,
                    _ => return Err(format!("there is no function `{name}`")),
                };
                let argument = self.expr(b, argument)?;
                b.intrinsic(function, &[argument])
            }
            Expr::Reduce(reducer, range, term) => self.reduce(b, reducer, range, term)?,
        })
    }

    fn element(&self, b: &mut OmpBuilder<'_>, name: &str, index: &Expr<'s>) -> Translation<Value> {
        let Binding::Array { data, len } = self.look_up(name)? else {
            return Err(format!("`{name}` is not an array"));
        };
        let index = self.integer(b, index)?;
        let is_outside = b.icmp(IntPredicate::Uge, index, len);
        self.fail_if(b, is_outside, "there is no element %lld", &[index]);
        if self.side == Side::Host {
            b.target_update(
                Transfer::new().map(Map::from(Place::new(data, Type::F64).section(index, 1))),
            );
        }
        Ok(b.load_element(Type::F64, data, index))
    }

    fn reduce(
        &self,
        b: &mut OmpBuilder<'_>,
        reducer: Reducer,
        range: Range<'s>,
        term: &Expr<'s>,
    ) -> Translation<Value> {
        let (operator, identity, pick) = match reducer {
            Reducer::Sum => (openmp::Operator::Add, 0.0, None),
            Reducer::Min => (
                openmp::Operator::Min,
                f64::INFINITY,
                Some(Intrinsic::MinNum),
            ),
            Reducer::Max => (
                openmp::Operator::Max,
                f64::NEG_INFINITY,
                Some(Intrinsic::MaxNum),
            ),
        };
        let (len, result) = (self.integer(b, range.end)?, b.variable(identity));
        let step = |b: &mut OmpBuilder<'_>, index| {
            let value = self.inside(b, range, index, |b, inner| inner.expr(b, term))?;
            b.update(result, |b, old| match pick {
                Some(pick) => b.intrinsic(pick, &[old, value]),
                None => b.fadd(old, value),
            });
            Translation::Ok(())
        };
        match self.side {
            Side::Host => b.target_teams_distribute_parallel_for(
                TargetLoop::new().reduction(operator, result),
                LoopRange::up_to(len),
                step,
            )?,
            Side::Device => b.for_range(0, len, step)?,
        }
        Ok(b.get(result))
    }

    /// Runs `body` in the scope of a loop's body.
    fn inside<'p, R>(
        &self,
        b: &mut OmpBuilder<'p>,
        range: Range<'s>,
        index: Value,
        body: impl FnOnce(&mut OmpBuilder<'p>, Self) -> R,
    ) -> R {
        let mut inner = Self {
            side: Side::Device,
            ..self.clone()
        };
        let index = b.convert(index, Type::F64, Signedness::Signed);
        inner.bindings.push((range.index, Binding::Number(index)));
        b.debug_scope(|b| {
            b.describe_local(range.index, self.types.number, index);
            body(b, inner)
        })
    }

    fn integer(&self, b: &mut OmpBuilder<'_>, expr: &Expr<'s>) -> Translation<Value> {
        let number = self.expr(b, expr)?;
        Ok(b.intrinsic_as(Intrinsic::FpToSiSat, Type::I64, &[number]))
    }

    fn look_up(&self, name: &str) -> Translation<Binding> {
        let found = self.bindings.iter().rfind(|binding| binding.0 == name);
        found
            .map(|binding| binding.1)
            .ok_or_else(|| format!("`{name}` is not defined"))
    }

    /// The host explains itself. A device, which has no `exit`, only stops.
    fn fail_if(
        &self,
        b: &mut OmpBuilder<'_>,
        condition: Value,
        complaint: &str,
        details: &[Value],
    ) {
        b.if_then(condition, |b| {
            let is_device = b.is_device();
            b.if_then(is_device, |b| b.trap());
            b.printf(&format!("line {}: {complaint}\n", self.line), details);
            b.call_external(
                "exit",
                Signature::new(Type::VOID, [Type::I32]),
                &[b.int(Type::I32, 1)],
            );
            b.unreachable();
        });
    }
}
