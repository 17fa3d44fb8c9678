//! Lays out a variable's initialiser as bytes.

use ompir_ir::{
    AddrSpace, BinaryOp, CastOp, Const, ConstKind, Error, ErrorKind, Global, Module, Op, Symbol,
    Target,
};

/// The most bytes of one initialiser, not counting the zeros that end it.
const MAX_INITIAL_BYTES: u64 = 1 << 28;

/// What a variable holds when the program starts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitialBytes {
    /// Its first bytes, with zeros where addresses go. All the rest are zero.
    pub bytes: Vec<u8>,
    /// The addresses in it, in order of offset.
    pub relocations: Vec<Relocation>,
}

/// A 64-bit address that the loader writes into a variable.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Relocation {
    /// Where in the variable it goes.
    pub offset: u64,
    /// The function or variable that it points into.
    pub symbol: Symbol,
    /// How far into it.
    pub addend: i64,
    /// The pointer's address space: the symbol's own, or generic.
    pub space: AddrSpace,
}

/// The first value of `global`, in a module that has been legalised and has no aliases.
///
/// # Errors
///
/// If it is too large, or computes with an address in a way that no loader can.
pub fn initial_bytes(module: &Module, global: Global) -> Result<InitialBytes, Error> {
    loaded_bytes(module, global, &|_| None)
}

/// Gives the addresses that are known already.
pub type Addresses<'a> = dyn Fn(Symbol) -> Option<u64> + 'a;

/// The value of `constant`, if it is a number of up to 64 bits once `addresses` are known.
pub fn loaded_value(module: &Module, constant: Const, addresses: &Addresses<'_>) -> Option<u64> {
    let Address { base, addend } = evaluate(module, constant, addresses)?;
    base.is_none().then_some(addend.cast_unsigned())
}

/// Like [`initial_bytes`], where `addresses` need no relocations.
///
/// # Errors
///
/// As for [`initial_bytes`].
pub fn loaded_bytes(
    module: &Module,
    global: Global,
    addresses: &Addresses<'_>,
) -> Result<InitialBytes, Error> {
    let mut data = InitialBytes::default();
    if let Some(initializer) = module[global].initializer {
        data.place(module, addresses, initializer, 0)
            .map_err(|error| {
                let message = format!(
                    "the initialiser of @{} {}",
                    module.symbol_name(global),
                    error.message()
                );
                Error::new(error.kind(), message).at(module[global].symbol.origin)
            })?;
    }
    Ok(data)
}

/// 64 bits of a number's encoding, counted from the lowest. Anything else is zero.
pub(crate) fn limb(number: &ConstKind, index: usize) -> u64 {
    match number {
        &ConstKind::Int(bits) | &ConstKind::Float(bits) => {
            (bits.cast_signed() >> (64 * index).min(127)) as u64
        }
        ConstKind::WideInt(value) => value.limb(index),
        _ => 0,
    }
}

impl InitialBytes {
    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let end = offset.saturating_add(bytes.len() as u64);
        if end > MAX_INITIAL_BYTES {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("has {end} bytes or more, but the limit is {MAX_INITIAL_BYTES}"),
            ));
        }
        self.bytes.resize(self.bytes.len().max(end as usize), 0);
        self.bytes[offset as usize..end as usize]
            .iter_mut()
            .zip(bytes)
            .for_each(|(old, new)| *old |= new);
        Ok(())
    }

    /// Writes the low `width` bits of `number`, from bit `start` of the byte at `offset`.
    fn write_bits(
        &mut self,
        offset: u64,
        start: u64,
        number: &ConstKind,
        width: u64,
    ) -> Result<(), Error> {
        for (index, done) in (0..width).step_by(64).enumerate() {
            let (count, at) = ((width - done).min(64), start + done);
            let bits = ompir_ir::truncate(limb(number, index).into(), count as u32) << (at % 8);
            let bytes = &bits.to_le_bytes()[..(at % 8 + count).div_ceil(8) as usize];
            self.write(offset.saturating_add(at / 8), bytes)?;
        }
        Ok(())
    }

    fn place(
        &mut self,
        module: &Module,
        addresses: &Addresses<'_>,
        constant: Const,
        offset: u64,
    ) -> Result<(), Error> {
        let ty = module.const_type(constant);
        let unloadable = || {
            Error::new(
                ErrorKind::Unsupported,
                "holds an expression that a loader cannot compute",
            )
        };
        match module.const_kind(constant) {
            ConstKind::Zero
            | ConstKind::Undef
            | ConstKind::Poison
            | ConstKind::Int(0)
            | ConstKind::Float(0) => Ok(()),
            ConstKind::Bytes(bytes) => self.write(offset, bytes),
            number @ (ConstKind::Int(_) | ConstKind::WideInt(_) | ConstKind::Float(_)) => {
                self.write_bits(offset, 0, number, module.bits_of(ty).unwrap_or(0))
            }
            ConstKind::Aggregate(members) => (0..).zip(members).try_for_each(|(index, &member)| {
                // A vector has no padding between its elements, however narrow they are.
                let element_bits = module
                    .as_vector(ty)
                    .and_then(|(element, _)| module.bits_of(element));
                match element_bits {
                    Some(bits) if bits % 8 != 0 => {
                        self.write_bits(offset, index * bits, module.const_kind(member), bits)
                    }
                    Some(bits) => self.place(
                        module,
                        addresses,
                        member,
                        offset.saturating_add(index * bits / 8),
                    ),
                    None => self.place(
                        module,
                        addresses,
                        member,
                        offset.saturating_add(module.offset_of(ty, index).unwrap_or(0)),
                    ),
                }
            }),
            _ => {
                let Address { base, addend } =
                    evaluate(module, constant, addresses).ok_or_else(unloadable)?;
                match (base, module.bits_of(ty)) {
                    (None, Some(bits)) => {
                        self.write_bits(offset, 0, &ConstKind::Int((addend as u64).into()), bits)
                    }
                    (Some((symbol, space)), Some(64)) => {
                        self.relocations.push(Relocation {
                            offset,
                            symbol,
                            addend,
                            space,
                        });
                        self.write(offset, &[0; 8])
                    }
                    _ => Err(unloadable()),
                }
            }
        }
    }
}

/// A number, added to a symbol's address in some space if there is a base.
#[derive(Clone, Copy)]
struct Address {
    base: Option<(Symbol, AddrSpace)>,
    addend: i64,
}

fn evaluate(module: &Module, constant: Const, addresses: &Addresses<'_>) -> Option<Address> {
    let ty = module.const_type(constant);
    let at = |base, addend| Some(Address { base, addend });
    let (op, operands) = match module.const_kind(constant) {
        &ConstKind::Symbol(symbol) if let Some(address) = addresses(symbol) => {
            return at(None, address.cast_signed());
        }
        &ConstKind::Symbol(symbol) => return at(Some((symbol, ty.as_ptr()?)), 0),
        &ConstKind::Int(bits) => return at(None, bits as i64),
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => return at(None, 0),
        ConstKind::Expr(op, _, operands)
            if matches!(module.bits_of(ty), Some(..=64)) && ty.is_scalar() =>
        {
            (*op, operands)
        }
        _ => return None,
    };
    let first = evaluate(module, *operands.first()?, addresses)?;
    let moved = |by: i64| Address {
        addend: first.addend.wrapping_add(by),
        ..first
    };
    let number = |addend: i64| Address {
        base: None,
        addend: ompir_ir::truncate(addend as u128, module.bits_of(ty).unwrap_or(64) as u32) as i64,
    };
    match (op, first.base) {
        (Op::Cast(CastOp::AddrSpaceCast), Some((symbol, _))) => Some(Address {
            base: Some((symbol, ty.as_ptr()?)),
            ..first
        }),
        // AMD's narrow pointers are null when all their bits are set.
        (Op::Cast(CastOp::AddrSpaceCast), None)
            if module.target() == Some(Target::Amdgcn) && module.bits_of(ty) == Some(32) =>
        {
            (first.addend == 0).then(|| number(-1))
        }
        (Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Bitcast), Some(_)) => {
            (module.bits_of(ty) == Some(64)).then_some(first)
        }
        // The verifier allows no cast here that would extend or compute.
        (Op::Cast(_), None) => Some(number(first.addend)),
        (Op::Gep(element), _) => ompir_opt::gep_offset(module, element, operands).map(moved),
        (Op::Binary(op), _) => match (op, evaluate(module, *operands.get(1)?, addresses)?) {
            (BinaryOp::Sub, second) if second.base == first.base => {
                Some(number(first.addend.wrapping_sub(second.addend)))
            }
            (BinaryOp::Add, Address { base: None, addend }) => Some(moved(addend)),
            (BinaryOp::Sub, Address { base: None, addend }) => Some(moved(addend.wrapping_neg())),
            _ => None,
        },
        _ => None,
    }
}
