//! The inquiries that flang does not answer in line, and `TRIM`.

use ompir_ir::IntPredicate::{Eq, Ne, Sgt};
use ompir_ir::{Builder, Type};

use super::assign::copy_bytes;
use super::descriptor::{Bound, Field, type_code};
use super::reduce::dimension;
use super::{Arguments, Code, fail_if};
use crate::abi::fortran::Param;

pub(super) fn is_contiguous(b: &mut Code<'_>, given: Arguments) {
    let array = given.descriptor(b, Param::Array);
    let element_bytes = array.get(b, Field::ElementBytes);
    let (bytes, has_gap) = (b.variable(element_bytes), b.variable(false));
    array.for_each_dimension(b, |b, dimension| {
        let (extent, stride) = (
            array.extent(b, dimension),
            array.bound(b, dimension, Bound::Stride),
        );
        let wanted = b.get(bytes);
        let (is_other, matters) = (b.icmp(Ne, stride, wanted), b.icmp(Ne, extent, 1));
        let is_gap = b.and(is_other, matters);
        b.update(has_gap, |b, before| b.or(before, is_gap));
        b.update(bytes, |b, _| b.mul(wanted, extent));
    });
    let (bytes, has_gap) = (b.get(bytes), b.get(has_gap));
    let (is_empty, is_dense) = (b.icmp(Eq, bytes, 0), b.not(has_gap));
    let is_contiguous = b.or(is_empty, is_dense);
    b.ret(is_contiguous);
}

pub(super) fn size(b: &mut Code<'_>, given: Arguments) {
    let size = given.descriptor(b, Param::Array).size(b);
    b.ret(size);
}

pub(super) fn extent(b: &mut Code<'_>, given: Arguments) {
    let (array, dimension) = (given.descriptor(b, Param::Array), dimension(b, given));
    let extent = array.extent(b, dimension);
    b.ret(extent);
}

/// That of an empty dimension is 1.
pub(super) fn lower_bound(b: &mut Code<'_>, given: Arguments) {
    let (array, dimension) = (given.descriptor(b, Param::Array), dimension(b, given));
    let [lower, extent] =
        [Bound::Lower, Bound::Extent].map(|bound| array.bound(b, dimension, bound));
    let is_empty = b.icmp(Eq, extent, 0);
    let lower = b.select(is_empty, 1, lower);
    b.ret(lower);
}

pub(super) fn trim(b: &mut Code<'_>, given: Arguments) {
    let [result, string] = [Param::Result, Param::Array].map(|param| given.descriptor(b, param));
    let [text, bytes, code] =
        [Field::Base, Field::ElementBytes, Field::TypeCode].map(|field| string.get(b, field));
    let is_wide = b.icmp(Ne, code, type_code::CHAR);
    fail_if(b, is_wide, "a GPU has TRIM only for the default kind");
    let length = b.variable(bytes);
    let has_more = |b: &mut Code<'_>| {
        let length = b.get(length);
        b.icmp(Sgt, length, 0)
    };
    b.while_loop(has_more, |b| {
        let old = b.get(length);
        let last = b.sub(old, 1);
        let character = b.load_element(Type::I8, text, last);
        let is_kept = b.icmp(Ne, character, b' ');
        b.if_then(is_kept, |b| b.break_loop());
        b.set(length, last);
    });
    let length = b.get(length);
    result.establish(b, code, length, b.zero(Type::I32));
    result.allocate(b);
    let copy = result.get(b, Field::Base);
    copy_bytes(b, copy, text, length);
}
