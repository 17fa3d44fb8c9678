//! Reduces atomic operations to those that a chip has.
//!
//! An update that it lacks becomes a compare-and-swap loop, and one narrower than a word works
//! on the word around it.

use ompir_ir::{
    Access, AddrSpace, Align, Body, CallSite, Error, Inst, Intrinsic, Module, Op, Ordering, RmwOp,
    Signature, Type, Value,
};

use crate::cursor::Cursor;
use crate::step::unsupported;

/// Replaces each atomic operation by what `write` makes of it, which gives the old value.
pub(crate) fn lower(
    body: &mut Body,
    module: &Module,
    write: impl Fn(&Atomic<'_, '_>) -> Result<Value, Error>,
) -> Result<(), Error> {
    let is_atomic = |op: Op| op.access().is_some_and(|access| access.ordering.is_some());
    let atomics = body.insts_where(|inst| is_atomic(body.op(inst)));
    for inst in atomics.into_iter().rev() {
        let (op, operands) = (body.op(inst), body.operand_list(inst));
        let ty = body.accessed_type(module, inst);
        let (Some(access), Some(position), Some(ty)) = (op.access(), op.address_operand(), ty)
        else {
            continue;
        };
        let address = operands[position];
        let c = &Cursor::before(body, module, inst);
        let space = c.ty(address).as_ptr().unwrap_or_default();
        let atomic = Atomic {
            c,
            inst,
            op,
            ty,
            address,
            space,
            access,
            operands: &operands,
        };
        let old = write(&atomic)?;
        let result = match op {
            Op::CmpXchg(..) => c.composite(c.ty(inst.into()), [old, c.eq(old, operands[1])]),
            _ => old,
        };
        body.replace_inst(inst, result);
    }
    Ok(())
}

/// libatomic's functions for objects of any size, each with its type.
pub(crate) struct Library {
    load: (Value, Type),
    compare_exchange: (Value, Type),
}

impl Library {
    pub(crate) fn declare(module: &mut Module) -> Self {
        let mut declare = |name, result, params: &[Type]| {
            let ty = module.function_type(Signature::new(result, params.iter().copied()));
            let symbol = module
                .find_symbol(name)
                .unwrap_or_else(|| module.add_function(name, ty).into());
            (module.address_of(symbol).into(), ty)
        };
        let (size, pointer, order) = (Type::I64, Type::PTR, Type::I32);
        Self {
            load: declare(
                "__atomic_load",
                Type::VOID,
                &[size, pointer, pointer, order],
            ),
            compare_exchange: declare(
                "__atomic_compare_exchange",
                Type::I1,
                &[size, pointer, pointer, pointer, order, order],
            ),
        }
    }
}

/// One atomic operation, with a cursor before it.
pub(crate) struct Atomic<'a, 'b> {
    pub(crate) c: &'a Cursor<'b>,
    pub(crate) inst: Inst,
    pub(crate) op: Op,
    /// The type in memory.
    pub(crate) ty: Type,
    pub(crate) address: Value,
    pub(crate) space: AddrSpace,
    pub(crate) access: Access,
    pub(crate) operands: &'a [Value],
}

impl Atomic<'_, '_> {
    /// Refuses what no compare-and-swap can do.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let (module, align) = (self.c.module, self.access.align.bytes());
        let bits = module.bits_of(self.ty).unwrap_or(0);
        if matches!(bits, 8 | 16 | 32 | 64) && align * 8 >= bits {
            return Ok(());
        }
        let ty = module.display_type(self.ty);
        let what = format_args!("an atomic operation on {ty} with alignment {align}");
        Err(unsupported(&self.c.body(), module, self.inst, what))
    }

    /// The operation in terms of the updates that the back end `has`. Gives the old value.
    pub(crate) fn reduced(&self, has: impl Fn(RmwOp, Type) -> bool) -> Value {
        let c = self.c;
        let bits = c.module.bits_of(self.ty).unwrap_or(0) as u32;
        let has = |op, ty| bits >= 32 && has(op, ty);
        let native = |op, value| {
            c.emit_like(
                self.inst,
                Op::AtomicRmw(op, self.access),
                c.ty(value),
                &[self.address, value],
            )
        };
        let operand = self.operands[self.operands.len() - 1];
        match self.op {
            Op::Load(_) => c.bits_as(
                c.emit_like(self.inst, self.op, Type::int(bits), self.operands),
                self.ty,
            ),
            Op::Store(_) => c.emit_like(
                self.inst,
                self.op,
                Type::VOID,
                &[c.to_bits(self.operands[0]), self.address],
            ),
            Op::CmpXchg(..) if bits >= 32 => {
                let old = self.compare_and_swap(
                    self.address,
                    c.to_bits(self.operands[1]),
                    c.to_bits(operand),
                );
                c.bits_as(old, self.ty)
            }
            Op::AtomicRmw(RmwOp::Xchg, _) if has(RmwOp::Xchg, Type::int(bits)) => {
                c.bits_as(native(RmwOp::Xchg, c.to_bits(operand)), self.ty)
            }
            Op::AtomicRmw(op, _) if self.ty.is_scalar() && has(op, self.ty) => native(op, operand),
            Op::AtomicRmw(RmwOp::Sub, _) if has(RmwOp::Add, self.ty) => {
                native(RmwOp::Add, c.neg(operand))
            }
            Op::AtomicRmw(RmwOp::FSub, _) if self.ty.is_scalar() && has(RmwOp::FAdd, self.ty) => {
                native(RmwOp::FAdd, c.emit(Op::FNeg, self.ty, &[operand]))
            }
            _ => self.retry(bits, |old| self.updated(old)),
        }
    }

    /// The operation as calls, which are sequentially consistent. Gives the old value.
    pub(crate) fn through(&self, library: &Library) -> Value {
        const SEQ_CST: i32 = 5;
        let (c, module) = (self.c, self.c.module);
        let access = Access::new(module.align_of(self.ty));
        let [old, new] = [(); 2].map(|()| c.slot(self.ty, access.align, AddrSpace::GENERIC));
        let size = c.constant(Type::I64, module.store_size_of(self.ty));
        let order = c.constant(Type::I32, SEQ_CST);
        let call = |(callee, ty), result, rest: &[Value]| {
            let operands = [&[callee, size, self.address, old], rest].concat();
            c.emit(Op::Call(ty, CallSite::default()), result, &operands)
        };
        let swap_for = |value| {
            c.store(value, new, access);
            call(library.compare_exchange, Type::I1, &[new, order, order])
        };
        if let Op::CmpXchg(..) = self.op {
            c.store(self.operands[1], old, access);
            swap_for(self.operands[2]);
        } else {
            call(library.load, Type::VOID, &[order]);
        }
        let value = || match self.op {
            Op::Store(_) => self.operands[0],
            _ => self.updated(c.load(self.ty, old, access)),
        };
        if let Op::Store(_) | Op::AtomicRmw(..) = self.op {
            c.do_while([], |[]| ([], c.not(swap_for(value()))));
        }
        c.load(self.ty, old, access)
    }

    fn compare_and_swap(&self, address: Value, expected: Value, new: Value) -> Value {
        let (c, ty) = (self.c, self.c.ty(new));
        let ordering = self.access.ordering.unwrap_or(Ordering::SeqCst);
        let on_failure = match (self.op, ordering) {
            (Op::CmpXchg(_, on_failure), _) => on_failure,
            _ => Ordering::Relaxed,
        };
        // Back ends look at one ordering only.
        let ordering = match (ordering, on_failure) {
            (_, Ordering::SeqCst) => Ordering::SeqCst,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (Ordering::Relaxed, _) => on_failure,
            _ => ordering,
        };
        let access = self
            .access
            .aligned(c.module.align_of(ty))
            .atomic(ordering, self.access.scope);
        c.members(c.emit(
            Op::CmpXchg(access, on_failure),
            c.module.struct_type([ty, Type::I1]),
            &[address, expected, new],
        ))[0]
    }

    /// Applies `update` until no other thread has changed the word meanwhile.
    fn retry(&self, bits: u32, update: impl FnOnce(Value) -> Value) -> Value {
        let c = self.c;
        let word_type = Type::int(bits.max(32));
        let (address, shift) = if self.access.align.bytes() < 4 {
            let within = c.and(c.to_bits(self.address), 3);
            (
                c.offset(self.address, c.neg(within)),
                c.shl(c.unsigned(within, word_type), 3),
            )
        } else {
            (self.address, c.constant(word_type, 0))
        };
        let others = c.not(c.shl(c.constant(word_type, u64::MAX >> (64 - bits)), shift));
        let own = |word| c.field(c.lshr(word, shift), 0, self.ty);
        let first_guess = Access::new(Align::covering(c.module.size_of(word_type)))
            .atomic(Ordering::Relaxed, self.access.scope);
        let [word] = c.do_while([c.load(word_type, address, first_guess)], |[guess]| {
            let new = c.shl(c.unsigned(c.to_bits(update(own(guess))), word_type), shift);
            let found = self.compare_and_swap(address, guess, c.or(c.and(guess, others), new));
            ([found], c.ne(found, guess))
        });
        own(word)
    }

    /// What an update or an exchange leaves in memory that held `old`.
    pub(crate) fn updated(&self, old: Value) -> Value {
        let (c, operand) = (self.c, self.operands[1]);
        let Op::AtomicRmw(op, _) = self.op else {
            return c.select(c.eq(old, operand), self.operands[2], old);
        };
        let call = |intrinsic| c.intrinsic(intrinsic, &[old, operand]);
        match op {
            _ if let Some(op) = op.operation() => c.compute(op, self.ty, &[old, operand]),
            RmwOp::Nand => c.not(c.and(old, operand)),
            RmwOp::FMaximum => call(Intrinsic::Maximum),
            RmwOp::FMinimum => call(Intrinsic::Minimum),
            RmwOp::UIncWrap => c.select(c.uge(old, operand), 0, c.add(old, 1)),
            RmwOp::UDecWrap => c.select(
                c.or(c.eq(old, 0), c.ugt(old, operand)),
                operand,
                c.sub(old, 1),
            ),
            RmwOp::USubCond => c.select(c.ult(old, operand), old, c.sub(old, operand)),
            RmwOp::USubSat => call(Intrinsic::USubSat),
            _ => operand,
        }
    }
}
