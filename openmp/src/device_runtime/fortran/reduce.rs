//! The array reductions.

use ompir_ir::IntPredicate::{Eq, Ne, Sge, Sgt, Slt, Uge};
use ompir_ir::{Builder, FloatPredicate, Intrinsic, Signedness, Type, Value, Variable};
use smallvec::{SmallVec, smallvec};

use super::descriptor::{Bound, Descriptor, Field, Line, type_code};
use super::number::{Class, Format, Number, multiply};
use super::{Arguments, Code, fail_if};
use crate::abi::fortran::{Element, Extreme, Param, Reduction};

/// Reduces a whole array.
pub(super) fn total(b: &mut Code<'_>, given: Arguments, reduction: Reduction, element: Element) {
    let (array, first) = (given.descriptor(b, Param::Array), b.zero(Type::I32));
    let format = Format::named(b, array, element);
    let accumulator = Accumulator::new(b, given, reduction, format);
    let (lines, length) = (array.lines(b, first), array.length(b, first));
    b.for_range(0, lines, |b, number| {
        let passed = b.mul(number, length);
        add_line(b, given, &accumulator, first, number, passed);
    });
    let result = accumulator.result(b);
    match reduction {
        Reduction::Location(_) => give_subscripts(b, given, result[0]),
        _ => give(b, given, format, &result),
    }
}

/// Reduces each line along `DIM` to an element of a new array.
pub(super) fn partial(b: &mut Code<'_>, given: Arguments, reduction: Reduction) {
    let [result, array] = [Param::Result, Param::Array].map(|param| given.descriptor(b, param));
    let along = dimension(b, given);
    let (code, bytes) = match given.find(b, Param::Kind) {
        Some(kind) => integer_type(b, kind),
        None => (
            array.get(b, Field::TypeCode),
            array.get(b, Field::ElementBytes),
        ),
    };
    let rank = array.rank(b);
    let rank = b.sub(rank, 1);
    result.establish(b, code, bytes, rank);
    result.for_each_dimension(b, |b, dimension| {
        let (is_after, next) = (b.icmp(Sge, dimension, along), b.add(dimension, 1));
        let source = b.select(is_after, next, dimension);
        let extent = array.extent(b, source);
        set_extent(b, result, dimension, extent);
    });
    result.allocate(b);

    let (start, lines) = (result.get(b, Field::Base), array.lines(b, along));
    let results = Line {
        start,
        stride: bytes,
    };
    let reduce_lines = |b: &mut Code<'_>, format: Format| {
        let stored = match given.find(b, Param::Kind) {
            Some(kind) => Format::integer(b, kind),
            None => format,
        };
        b.for_range(0, lines, |b, number| {
            let accumulator = Accumulator::new(b, given, reduction, format);
            add_line(b, given, &accumulator, along, number, b.zero(Type::I64));
            let (value, place) = (accumulator.result(b), results.element(b, number));
            stored.store(b, &value, place);
        });
    };
    match reduction {
        Reduction::Sum | Reduction::Product => {
            Class::choose(
                b,
                array,
                &[Class::Integer, Class::Real, Class::Complex],
                reduce_lines,
            );
        }
        Reduction::Value(_) | Reduction::Location(_) => {
            Class::choose(b, array, &[Class::Integer, Class::Real], reduce_lines);
        }
        Reduction::Any | Reduction::All | Reduction::Count => {
            let format = Format::of(b, array, Class::Integer);
            reduce_lines(b, format);
        }
    }
}

/// `element` is the type of the result. Either vector may have a narrower one.
pub(super) fn dot_product(b: &mut Code<'_>, given: Arguments, element: Element) {
    let vectors @ [left, right] =
        [Param::Array, Param::Other].map(|param| given.descriptor(b, param));
    let [size, other_size] = vectors.map(|vector| vector.size(b));
    let sizes_differ = b.icmp(Ne, size, other_size);
    fail_if(b, sizes_differ, "the vectors of DOT_PRODUCT differ in size");
    let format = Format::named(b, left, element);
    let reduction = if element == Element::Logical {
        Reduction::Any
    } else {
        Reduction::Sum
    };
    let accumulator = Accumulator::new(b, given, reduction, format);
    left.for_each_element(b, [right], |b, left_element, [right_element]| {
        let [mut left, right] = [(left, left_element), (right, right_element)]
            .map(|(vector, address)| load_as(b, vector, address, element, format.class));
        if let Some(imaginary) = left.get_mut(1) {
            *imaginary = b.fneg(*imaginary);
        }
        let product = multiply(b, format.class, &left, &right);
        accumulator.add(b, &product, b.zero(Type::I64));
    });
    let result = accumulator.result(b);
    give(b, given, format, &result);
}

/// The element of `vector` at `address`, converted to `class`.
fn load_as(
    b: &mut Code<'_>,
    vector: Descriptor,
    address: Value,
    element: Element,
    class: Class,
) -> Number {
    if element == Element::Logical {
        let truth = Format::of(b, vector, Class::Integer).load_truth(b, address);
        return smallvec![b.convert(truth, Type::I64, Signedness::Unsigned)];
    }
    let classes = [Class::Integer, Class::Real, Class::Complex];
    let parts = variables(b, class, [0.0; 2]);
    Class::choose(b, vector, &classes[..=class as usize], |b, format| {
        for (part, &variable) in format.load(b, address).into_iter().zip(&parts) {
            let part = b.convert(part, variable.ty(), Signedness::Signed);
            b.set(variable, part);
        }
    });
    values(b, &parts)
}

/// `DIM`, counted from 0.
pub(super) fn dimension(b: &mut Code<'_>, given: Arguments) -> Value {
    let (dim, rank) = (
        given.get(b, Param::Dim),
        given.descriptor(b, Param::Array).rank(b),
    );
    let dimension = b.sub(dim, 1);
    let is_wrong = b.icmp(Uge, dimension, rank);
    fail_if(b, is_wrong, "DIM is not a dimension of the array");
    dimension
}

/// Adds what any mask selects of a line. `passed` elements count as coming before it.
fn add_line(
    b: &mut Code<'_>,
    given: Arguments,
    accumulator: &Accumulator,
    along: Value,
    number: Value,
    passed: Value,
) {
    let array = given.descriptor(b, Param::Array);
    let (line, length) = (array.line(b, along, number), array.length(b, along));
    let mask = given.find(b, Param::Mask).map(|mask| {
        let is_present = b.icmp(Ne, mask, 0);
        let any_mask = Descriptor(b.select(is_present, mask, array.0));
        (
            is_present,
            any_mask.line(b, along, number),
            Format::of(b, any_mask, Class::Integer),
        )
    });
    b.for_range(0, length, |b, index| {
        if let Some((is_present, line, format)) = mask {
            b.if_then(is_present, |b| {
                let address = line.element(b, index);
                let is_selected = format.load_truth(b, address);
                let is_skipped = b.not(is_selected);
                b.if_then(is_skipped, |b| b.continue_loop());
            });
        }
        let (address, before) = (line.element(b, index), b.add(passed, index));
        let (value, position) = (accumulator.format.load(b, address), b.add(before, 1));
        accumulator.add(b, &value, position);
    });
}

/// Returns a scalar result.
fn give(b: &mut Code<'_>, given: Arguments, format: Format, result: &[Value]) {
    if let Some(address) = given.find(b, Param::Result) {
        return format.store(b, result, address);
    }
    let ty = b.module().signature(b.func()).result;
    let result = b.convert(result[0], ty, Signedness::Signed);
    b.ret(result);
}

/// Makes the result the subscripts of the element at `position`, or zeros if that is 0.
fn give_subscripts(b: &mut Code<'_>, given: Arguments, position: Value) {
    let [result, array] = [Param::Result, Param::Array].map(|param| given.descriptor(b, param));
    let (kind, rank) = (given.get(b, Param::Kind), array.rank(b));
    let (code, bytes) = integer_type(b, kind);
    result.establish(b, code, bytes, b.int(Type::I32, 1));
    let extent = b.convert(rank, Type::I64, Signedness::Unsigned);
    set_extent(b, result, b.zero(Type::I32), extent);
    result.allocate(b);
    let subscripts = Line {
        start: result.get(b, Field::Base),
        stride: bytes,
    };
    let (is_found, rest) = (b.icmp(Ne, position, 0), b.sub(position, 1));
    let rest = b.variable(rest);
    array.for_each_dimension(b, |b, dimension| {
        let take = |b: &mut Code<'_>| {
            let before = array.take_subscript(b, dimension, rest);
            b.add(before, 1)
        };
        let subscript = b.if_else_value(is_found, take, |_| position);
        let index = b.convert(dimension, Type::I64, Signedness::Unsigned);
        let place = subscripts.element(b, index);
        Format::integer(b, kind).store(b, &[subscript], place);
    });
}

/// The code and the size of `INTEGER(kind)`.
fn integer_type(b: &mut Code<'_>, kind: Value) -> (Value, Value) {
    let is_poison_for_zero = b.value(false);
    let doublings = b.intrinsic(Intrinsic::TrailingZeros, &[kind, is_poison_for_zero]);
    let doublings = b.convert(doublings, Type::I8, Signedness::Unsigned);
    (
        b.add(doublings, *type_code::INTEGERS.start()),
        Format::integer(b, kind).part_bytes,
    )
}

fn set_extent(b: &mut Code<'_>, array: Descriptor, dimension: Value, extent: Value) {
    array.set_bound(b, dimension, Bound::Lower, b.int(Type::I64, 1));
    array.set_bound(b, dimension, Bound::Extent, extent);
}

type Parts = SmallVec<[Variable; 2]>;

fn variables(b: &mut Code<'_>, class: Class, initial: [f64; 2]) -> Parts {
    let variable = |&part: &f64| match class {
        Class::Integer => b.variable(part as i64),
        _ => b.variable(part),
    };
    initial[..class.parts()].iter().map(variable).collect()
}

fn values(b: &mut Code<'_>, parts: &[Variable]) -> Number {
    parts.iter().map(|&part| b.get(part)).collect()
}

/// A reduction under way.
struct Accumulator {
    reduction: Reduction,
    format: Format,
    value: Parts,
    /// What rounding has added to a sum.
    excess: Parts,
    /// Where the extreme value was, counted from 1.
    position: Variable,
    /// Whether the last of equal values is wanted.
    is_back: Value,
}

impl Accumulator {
    fn new(b: &mut Code<'_>, given: Arguments, reduction: Reduction, format: Format) -> Self {
        let starts_at_one = matches!(reduction, Reduction::Product | Reduction::All);
        Self {
            reduction,
            format,
            value: variables(b, format.class, [f64::from(starts_at_one), 0.0]),
            excess: variables(b, format.class, [0.0; 2]),
            position: b.variable(0_i64),
            is_back: given.find(b, Param::Flag).unwrap_or_else(|| b.value(false)),
        }
    }

    fn add(&self, b: &mut Code<'_>, number: &[Value], position: Value) {
        let (class, old) = (self.format.class, values(b, &self.value));
        let truth = |b: &mut Code<'_>| {
            let is_true = b.icmp(Ne, number[0], 0);
            b.convert(is_true, Type::I64, Signedness::Unsigned)
        };
        let new: Number = match self.reduction {
            Reduction::Sum if class == Class::Integer => smallvec![b.add(old[0], number[0])],
            Reduction::Sum => (0..class.parts())
                .map(|part| compensated_sum(b, old[part], number[part], self.excess[part]))
                .collect(),
            Reduction::Product => multiply(b, class, &old, number),
            Reduction::Value(extreme) | Reduction::Location(extreme) => {
                let is_better = self.is_better(b, extreme, number[0], old[0]);
                b.update(self.position, |b, old| b.select(is_better, position, old));
                smallvec![b.select(is_better, number[0], old[0])]
            }
            Reduction::Any | Reduction::All | Reduction::Count => {
                let truth = truth(b);
                smallvec![match self.reduction {
                    Reduction::Any => b.or(old[0], truth),
                    Reduction::All => b.and(old[0], truth),
                    _ => b.add(old[0], truth),
                }]
            }
        };
        for (&variable, part) in self.value.iter().zip(new) {
            b.set(variable, part);
        }
    }

    /// Any number is better than a NaN, and two NaNs count as equal.
    fn is_better(&self, b: &mut Code<'_>, extreme: Extreme, new: Value, old: Value) -> Value {
        use FloatPredicate::{Oeq, Ogt, Olt, Ord, Uno};
        let (on_integers, on_reals) = match extreme {
            Extreme::Greatest => (Sgt, Ogt),
            Extreme::Least => (Slt, Olt),
        };
        let (is_beyond, is_level) = if self.format.class == Class::Integer {
            (b.icmp(on_integers, new, old), b.icmp(Eq, new, old))
        } else {
            let (was_nan, is_number) = (b.fcmp(Uno, old, old), b.fcmp(Ord, new, new));
            let (is_beyond, is_equal) = (b.fcmp(on_reals, new, old), b.fcmp(Oeq, new, old));
            (
                b.select(was_nan, is_number, is_beyond),
                b.or(was_nan, is_equal),
            )
        };
        let position = b.get(self.position);
        let (is_first, is_later) = (b.icmp(Eq, position, 0), b.and(is_level, self.is_back));
        let wins = b.or(is_beyond, is_later);
        b.or(is_first, wins)
    }

    fn result(&self, b: &mut Code<'_>) -> Number {
        let (value, position) = (values(b, &self.value), b.get(self.position));
        match self.reduction {
            Reduction::Location(_) => smallvec![position],
            Reduction::Value(extreme) => {
                let (is_empty, worst) = (b.icmp(Eq, position, 0), self.worst(b, extreme));
                smallvec![b.select(is_empty, worst, value[0])]
            }
            _ => value,
        }
    }

    /// The finite number of the elements' kind that is furthest from `extreme`.
    fn worst(&self, b: &mut Code<'_>, extreme: Extreme) -> Value {
        let bytes = self.format.part_bytes;
        if self.format.class == Class::Integer {
            let bits = b.mul(bytes, 8);
            let unused = b.sub(64, bits);
            return match extreme {
                Extreme::Greatest => b.ashr(i64::MIN, unused),
                Extreme::Least => b.ashr(i64::MAX, unused),
            };
        }
        let sign = if extreme == Extreme::Least { 1.0 } else { -1.0 };
        let is_single = b.icmp(Eq, bytes, 4);
        b.select(is_single, sign * f64::from(f32::MAX), sign * f64::MAX)
    }
}

/// Kahan's summation, which flang's runtime uses too.
fn compensated_sum(b: &mut Code<'_>, sum: Value, term: Value, excess: Variable) -> Value {
    let old_excess = b.get(excess);
    let corrected = b.fsub(term, old_excess);
    let new_sum = b.fadd(sum, corrected);
    let added = b.fsub(new_sum, sum);
    let new_excess = b.fsub(added, corrected);
    // An infinite sum must not become a NaN.
    let magnitude = b.intrinsic(Intrinsic::FAbs, &[new_excess]);
    let is_finite = b.fcmp(FloatPredicate::Olt, magnitude, f64::INFINITY);
    b.update(excess, |b, _| b.select(is_finite, new_excess, 0.0));
    new_sum
}
