//! Addresses, loads, stores and atomic operations.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use ompir_ir::{Access, Error, Inst, Ordering, RmwOp, Scope, Type, Value};
use ompir_opt::Step;
use smallvec::smallvec;

use super::{Translator, register_type, unsupported};

/// An access that may go if nothing uses it.
pub(super) const PLAIN: MemFlagsData = MemFlagsData::new().with_notrap();

/// Cranelift keeps an access that may trap, and keeps it in its place.
const KEPT: MemFlagsData = MemFlagsData::new();

pub(super) fn flags(is_volatile: bool) -> MemFlagsData {
    if is_volatile { KEPT } else { PLAIN }
}

impl Translator<'_> {
    pub(super) fn element_address(
        &mut self,
        element: Type,
        operands: &[Value],
    ) -> Result<clif::Value, Error> {
        let (mut address, mut offset) = (self.value(operands[0])?, 0_i64);
        for step in ompir_opt::steps(self.module, element, operands[1..].iter().copied()) {
            match step.ok_or_else(|| unsupported("a field that is not a constant"))? {
                Step::Bytes(bytes) => offset = offset.wrapping_add(bytes),
                Step::Elements(ty, index) => {
                    let count = self.value(index)?;
                    let count = self.sign_extend(count, self.type_of(index), types::I64);
                    let bytes = match self.module.size_of(ty) {
                        1 => count,
                        size if size.is_power_of_two() => {
                            self.ins().ishl_imm_u(count, i64::from(size.ilog2()))
                        }
                        size => self.ins().imul_imm_u(count, size.cast_signed()),
                    };
                    address = self.ins().iadd(address, bytes);
                }
            }
        }
        Ok(self.offset(address, offset))
    }

    pub(super) fn offset(&mut self, address: clif::Value, bytes: i64) -> clif::Value {
        if bytes == 0 {
            address
        } else {
            self.ins().iadd_imm_s(address, bytes)
        }
    }

    pub(super) fn load(
        &mut self,
        access: Access,
        address: Value,
        ty: Type,
    ) -> Result<clif::Value, Error> {
        let (address, ty) = (self.value(address)?, register_type(ty));
        Ok(match access.ordering {
            Some(_) => self.ins().atomic_load(ty, KEPT, address),
            None => self.ins().load(ty, flags(access.is_volatile), address, 0),
        })
    }

    pub(super) fn store(&mut self, access: Access, operands: &[Value]) -> Result<(), Error> {
        let [value, address] = self.operands(operands)?;
        // Cranelift's atomic store is sequentially consistent, and on x86 any store releases.
        let needs_order = |ordering: Ordering| {
            ordering == Ordering::SeqCst || ordering.releases() && !self.abi.is_x86()
        };
        if access.ordering.is_some_and(needs_order) {
            self.ins().atomic_store(KEPT, value, address);
        } else {
            self.ins()
                .store(flags(!access.is_plain()), value, address, 0);
        }
        Ok(())
    }

    pub(super) fn atomic_update(
        &mut self,
        op: RmwOp,
        operands: &[Value],
    ) -> Result<clif::Value, Error> {
        let [address, value] = self.operands(operands)?;
        let op = match op {
            RmwOp::Xchg => AtomicRmwOp::Xchg,
            RmwOp::Add => AtomicRmwOp::Add,
            RmwOp::And => AtomicRmwOp::And,
            RmwOp::Nand => AtomicRmwOp::Nand,
            RmwOp::Or => AtomicRmwOp::Or,
            RmwOp::Xor => AtomicRmwOp::Xor,
            RmwOp::Max => AtomicRmwOp::Smax,
            RmwOp::Min => AtomicRmwOp::Smin,
            RmwOp::UMax => AtomicRmwOp::Umax,
            RmwOp::UMin => AtomicRmwOp::Umin,
            _ => return Err(unsupported(format_args!("`atomicrmw {}`", op.keyword()))),
        };
        let ty = self.held_in(value);
        Ok(self.ins().atomic_rmw(ty, KEPT, op, address, value))
    }

    pub(super) fn compare_and_swap(&mut self, inst: Inst) -> Result<(), Error> {
        let [address, expected, new] = self.operands(self.body.operands(inst))?;
        let old = self.ins().atomic_cas(KEPT, address, expected, new);
        let succeeded = self.ins().icmp(IntCC::Equal, old, expected);
        self.members.insert(inst, smallvec![old, succeeded]);
        Ok(())
    }

    /// Cranelift never reorders accesses, so only the processor needs telling.
    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if scope != Scope::Thread && (ordering == Ordering::SeqCst || !self.abi.is_x86()) {
            self.ins().fence();
        }
    }
}
