//! Translates one legalised function to Cranelift's IR.
//!
//! Both are in SSA form, so phis become block parameters and all else maps one to one. An `i1` is
//! an `i8` that holds 0 or 1, and a `half` is the `i16` of its encoding.

mod arithmetic;
mod call;
mod control;
mod convert;
mod frame;
mod intrinsic;
mod memory;
mod registers;
mod transfer;
mod unlisted;
mod variadic;

use std::fmt::Display;

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use ompir_ir::{
    Block, Body, Const, ConstKind, Error, ErrorKind, Func, Inst, Module, Op, Symbol, Type, Value,
    ValueKind,
};
use smallvec::SmallVec;

use self::frame::Frame;
use crate::abi::{Abi, Call, Plan};
use crate::places::{Place, Places};
use crate::support::thread_locals::ThreadLocals;
use crate::{refuse, text};

type Values = SmallVec<[clif::Value; 6]>;

/// What all functions of a module are translated against.
pub(crate) struct Environment<'a> {
    pub(crate) module: &'a Module,
    pub(crate) abi: Abi,
    pub(crate) places: &'a Places,
    pub(crate) thread_locals: &'a ThreadLocals,
}

struct Translator<'a> {
    module: &'a Module,
    abi: Abi,
    environment: &'a Environment<'a>,
    body: &'a Body,
    /// How the function itself is called.
    plan: &'a Plan,
    cursor: FuncCursor<'a>,
    frame: Frame,
    blocks: SecondaryMap<Block, Option<clif::Block>>,
    /// What each edge gives to the phis at its end.
    edges: HashMap<(Block, Block), SmallVec<[Value; 4]>>,
    values: SecondaryMap<Inst, Option<clif::Value>>,
    /// The results of the instructions that give a struct.
    members: HashMap<Inst, Values>,
}

pub(crate) fn function(
    environment: &Environment<'_>,
    func: Func,
    body: &Body,
    out: &mut clif::Function,
) -> Result<(), Error> {
    let (module, abi) = (environment.module, environment.abi);
    let signature = module.signature(func);
    let call = Call {
        signature,
        arguments: &signature.params,
        attributes: [module[func].attributes; 2],
    };
    let mut translator = Translator {
        module,
        abi,
        environment,
        body,
        plan: &Plan::new(module, abi, &call),
        cursor: FuncCursor::new(out),
        frame: Frame::default(),
        blocks: body.block_table(),
        edges: HashMap::new(),
        values: body.inst_table(),
        members: HashMap::new(),
    };
    let cfg = body.cfg();
    translator.create_blocks(cfg.reverse_postorder());
    translator.enter(signature)?;
    for &block in cfg.reverse_postorder() {
        translator.start_block(block);
        for inst in body.insts(block) {
            translator.values[inst] = (translator.instruction(block, inst))
                .map_err(|error| body.error_at(module, inst, error.kind(), error.message()))?;
        }
    }
    Ok(())
}

fn unsupported(what: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, refuse::message(what))
}

/// The type that holds a legal scalar.
fn register_type(ty: Type) -> clif::Type {
    match ty {
        Type::I1 | Type::I8 => types::I8,
        Type::I16 | Type::F16 => types::I16,
        Type::I32 => types::I32,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        _ => types::I64,
    }
}

impl<'a> Translator<'a> {
    fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    /// Gives the result, if that is a scalar.
    fn instruction(&mut self, block: Block, inst: Inst) -> Result<Option<clif::Value>, Error> {
        let (op, ty, operands) = (
            self.body.op(inst),
            self.body.ty(inst),
            self.body.operands(inst),
        );
        Ok(Some(match op {
            Op::Phi => return Ok(self.values[inst]),
            // These build a function's results, and `ret` looks through them.
            Op::InsertValue(_) => return Ok(None),
            Op::ExtractValue(path) => {
                let index = self.module.path_indices(path)[0] as usize;
                match operands[0]
                    .as_inst()
                    .and_then(|whole| self.members.get(&whole))
                {
                    Some(members) => members[index],
                    None => self.scalars(operands[0])?[index],
                }
            }
            Op::Binary(op) => self.binary(op, operands)?,
            Op::FNeg => {
                let value = self.value(operands[0])?;
                self.ins().fneg(value)
            }
            Op::ICmp(predicate) => self.compare_integers(predicate, operands)?,
            Op::FCmp(predicate) => self.compare_floats(predicate, operands)?,
            Op::Select => self.select(operands)?,
            Op::Cast(op) => self.convert(op, operands[0], ty)?,
            Op::Alloca(element, align) => self.stack_slot(inst, element, align)?,
            Op::Gep(element) => self.element_address(element, operands)?,
            Op::Load(access) => self.load(access, operands[0], ty)?,
            Op::Store(access) => return self.store(access, operands).map(|()| None),
            Op::AtomicRmw(op, _) => self.atomic_update(op, operands)?,
            Op::CmpXchg(..) => return self.compare_and_swap(inst).map(|()| None),
            Op::Fence(ordering, scope) => {
                self.fence(ordering, scope);
                return Ok(None);
            }
            Op::VaArg => self.next_variadic(operands[0], ty)?,
            Op::Intrinsic(intrinsic, _) => return self.intrinsic(inst, intrinsic),
            Op::Call(function_type, site) => return self.call(inst, function_type, site),
            Op::Ret | Op::Br | Op::CondBr | Op::Switch | Op::Unreachable => {
                return self.terminator(block, inst).map(|()| None);
            }
            _ => return Err(unsupported(format_args!("`{}`", op.keyword()))),
        }))
    }

    fn type_of(&self, value: Value) -> Type {
        self.body.value_type(self.module, value)
    }

    fn held_in(&self, value: clif::Value) -> clif::Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn value(&mut self, value: Value) -> Result<clif::Value, Error> {
        match value.kind() {
            ValueKind::Const(constant) => self.constant(constant),
            ValueKind::Inst(inst) => self.values[inst].ok_or_else(|| self.unsupported_value(value)),
        }
    }

    /// The first `N` of `operands`.
    fn operands<const N: usize>(&mut self, operands: &[Value]) -> Result<[clif::Value; N], Error> {
        let all = self.all(&operands[..N])?;
        Ok(std::array::from_fn(|index| all[index]))
    }

    fn all(&mut self, values: &[Value]) -> Result<Values, Error> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// The members of a flat struct, or else the value itself.
    fn scalars(&mut self, mut value: Value) -> Result<Values, Error> {
        let Some(count) = self.module.member_count(self.type_of(value)) else {
            return self.all(&[value]);
        };
        let mut inserted = vec![None; count as usize];
        while let Some((inst, Op::InsertValue(path))) = self.body.definition(value) {
            inserted[self.module.path_indices(path)[0] as usize]
                .get_or_insert(self.body.operand(inst, 1));
            value = self.body.operand(inst, 0);
        }
        let member = |(index, inserted): (usize, Option<Value>)| {
            let member = match (inserted, value.kind()) {
                (Some(member), _) => return self.value(member),
                (None, ValueKind::Inst(inst)) => {
                    self.members.get(&inst).map(|members| Ok(members[index]))
                }
                (None, ValueKind::Const(whole)) => self
                    .module
                    .const_member(whole, index as u64)
                    .map(|member| self.constant(member)),
            };
            member.unwrap_or_else(|| Err(self.unsupported_value(value)))
        };
        inserted.into_iter().enumerate().map(member).collect()
    }

    fn unsupported_value(&self, value: Value) -> Error {
        unsupported(format_args!(
            "this value of type {}",
            self.module.display_type(self.type_of(value))
        ))
    }

    fn constant(&mut self, constant: Const) -> Result<clif::Value, Error> {
        let ty = register_type(self.module.const_type(constant));
        let bits = match *self.module.const_kind(constant) {
            ConstKind::Int(bits) | ConstKind::Float(bits) => bits as u64,
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => 0,
            ConstKind::Symbol(symbol) => return self.address_of(symbol),
            _ => return Err(self.unsupported_value(constant.into())),
        };
        Ok(self.number(ty, bits))
    }

    /// The value of type `ty` that has the low `bits` as its encoding.
    fn number(&mut self, ty: clif::Type, bits: u64) -> clif::Value {
        match ty {
            types::F32 => self.ins().f32const(Ieee32::with_bits(bits as u32)),
            types::F64 => self.ins().f64const(Ieee64::with_bits(bits)),
            _ => self
                .ins()
                .iconst(ty, (bits & u64::MAX >> (64 - ty.bits())).cast_signed()),
        }
    }

    fn pointer(&mut self, address: usize) -> clif::Value {
        self.number(types::I64, address as u64)
    }

    fn address_of(&mut self, symbol: Symbol) -> Result<clif::Value, Error> {
        Ok(match self.environment.places.get(symbol) {
            Some(Place::At(address)) => self.pointer(address),
            Some(Place::InThreadBlock(offset)) => {
                let block = self.thread_block();
                self.ins().iadd_imm_u(block, offset.cast_signed())
            }
            Some(Place::Function(number)) => {
                let signature = clif::Signature::new(self.abi.convention());
                let function = self.import(text::FUNCTIONS, number, signature);
                self.ins().func_addr(types::I64, function)
            }
            None => {
                let name = self.module.symbol_name(symbol);
                return Err(unsupported(format_args!("the address of @{name}")));
            }
        })
    }
}
