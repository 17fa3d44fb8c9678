//! Sizes, alignments and offsets by the module's data layout. Sizes saturate rather than overflow.

mod stated;
mod table;

pub(crate) use self::table::DataLayout;
use crate::limits::MAX_NESTING;
use crate::{AddrSpace, Module, Packing, Target, Type, TypeKind};

/// An alignment in bytes: a power of two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Align(u8);

impl Align {
    /// No alignment.
    pub const ONE: Self = Self(0);
    /// The largest alignment, 4 GiB.
    pub const MAX: Self = Self(32);

    /// The alignment of `bytes`, if that is a power of two up to [`Align::MAX`].
    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() && bytes <= Self::MAX.bytes() {
            Some(Self(bytes.trailing_zeros() as u8))
        } else {
            None
        }
    }

    /// The smallest alignment of at least `bytes`.
    pub fn covering(bytes: u64) -> Self {
        bytes
            .checked_next_power_of_two()
            .and_then(Self::new)
            .unwrap_or(Self::MAX)
    }

    /// The alignment in bytes.
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The base-2 logarithm of the alignment.
    pub const fn log2(self) -> u32 {
        self.0 as u32
    }

    /// What is known of an address `offset` bytes from one with this alignment.
    #[must_use]
    pub fn at_offset(self, offset: u64) -> Self {
        Self(self.0.min(offset.trailing_zeros() as u8))
    }

    /// The first aligned offset at or after `offset`.
    pub fn round_up(self, offset: u64) -> u64 {
        offset
            .checked_next_multiple_of(self.bytes())
            .unwrap_or(u64::MAX)
    }
}

#[derive(Clone, Default)]
pub(crate) struct CompositeLayout {
    size: u64,
    align: Align,
    field_offsets: Box<[u64]>,
}

impl Module {
    /// Lays data out by `layout` from now on.
    pub(crate) fn use_layout(&mut self, layout: DataLayout) {
        if self.layout != layout {
            self.layout = layout;
            self.types
                .for_each_mut(|composite| _ = composite.layout.take());
        }
    }

    /// Whether the most significant byte of a number has the lowest address.
    pub fn is_big_endian(&self) -> bool {
        self.layout.is_big_endian
    }

    /// The width of a pointer into `space`.
    pub fn pointer_bits(&self, space: AddrSpace) -> u32 {
        self.layout.pointer(space).bits
    }

    /// The integer type as wide as a pointer into `space`.
    pub fn pointer_int_type(&self, space: AddrSpace) -> Type {
        Type::int(self.pointer_bits(space))
    }

    /// The width of a scalar or a vector; `None` for any other type.
    #[track_caller]
    pub fn bits_of(&self, ty: Type) -> Option<u64> {
        self.bits_by(ty, &self.layout)
    }

    #[inline]
    #[track_caller]
    fn bits_by(&self, ty: Type, layout: &DataLayout) -> Option<u64> {
        let (scalar, len) = self.as_vector(ty).unwrap_or((ty, 1));
        let bits = match self.type_kind(scalar) {
            TypeKind::Int(bits) => bits,
            TypeKind::Float(format) => format.bits(),
            TypeKind::Ptr(space) => layout.pointer(space).bits,
            _ => return None,
        };
        Some(u64::from(bits) * u64::from(len))
    }

    /// The width and alignment that `layout` gives a scalar or a vector.
    #[inline]
    #[track_caller]
    fn scalar_layout(&self, ty: Type, layout: &DataLayout) -> Option<(u64, Align)> {
        let bits = self.bits_by(ty, layout)?;
        let align = match ty.as_ptr() {
            Some(space) => layout.pointer(space).align,
            None if ty.is_int() => layout.int_align(bits as u32),
            None if ty.is_float() => layout.float_align(bits as u32),
            None => layout.vector_align(bits),
        };
        Some((bits, align))
    }

    /// The bytes that a load or a store of `ty` touches.
    #[track_caller]
    pub fn store_size_of(&self, ty: Type) -> u64 {
        self.bits_of(ty)
            .map_or_else(|| self.size_of(ty), |bits| bits.div_ceil(8))
    }

    /// The distance in bytes between neighbours in an array of `ty`: C's `sizeof`.
    #[track_caller]
    pub fn size_of(&self, ty: Type) -> u64 {
        match self.scalar_layout(ty, &self.layout) {
            Some((bits, align)) => align.round_up(bits.div_ceil(8)),
            None => self.composite_layout(ty).map_or(0, |layout| layout.size),
        }
    }

    /// The alignment that the target's ABI gives `ty`.
    #[track_caller]
    pub fn align_of(&self, ty: Type) -> Align {
        match self.scalar_layout(ty, &self.layout) {
            Some((_, align)) => align,
            None => self
                .composite_layout(ty)
                .map_or(Align::ONE, |layout| layout.align),
        }
    }

    /// What a load or a store of `ty` promises by stating no alignment: no more than any platform
    /// that the module may be for gives it.
    #[doc(hidden)]
    #[track_caller]
    pub fn implied_align(&self, ty: Type) -> Align {
        if !self.has_known_layout() {
            return Align::ONE;
        }
        let is_open = self.target().is_none() && self.header.stated_layout().is_none();
        let on_amd = is_open.then(|| self.scalar_layout(ty, DataLayout::of(Some(Target::Amdgcn))));
        self.align_of(ty)
            .min(on_amd.flatten().map_or(Align::MAX, |(_, align)| align))
    }

    /// The offset in bytes of field or element `index`, if `ty` has one.
    #[track_caller]
    pub fn offset_of(&self, ty: Type, index: u64) -> Option<u64> {
        let member = self.member_type(ty, index)?;
        match self.type_kind(ty) {
            TypeKind::Struct(_) => self
                .composite_layout(ty)?
                .field_offsets
                .get(index as usize)
                .copied(),
            _ => Some(self.size_of(member).saturating_mul(index)),
        }
    }

    #[track_caller]
    fn composite_layout(&self, ty: Type) -> Option<&CompositeLayout> {
        let cache = &self.composite(ty)?.layout;
        Some(cache.get_or_init(|| match self.type_kind(ty) {
            // The verifier refuses such a type; until then it must not exhaust the stack.
            _ if self.type_depth(ty) > MAX_NESTING => CompositeLayout::default(),
            TypeKind::Array(element, len) => CompositeLayout {
                size: self.size_of(element).saturating_mul(len),
                align: self.align_of(element),
                field_offsets: Box::default(),
            },
            TypeKind::Struct(parts) => self.lay_out_fields(&parts.fields, parts.packing),
            _ => CompositeLayout::default(),
        }))
    }

    fn lay_out_fields(&self, fields: &[Type], packing: Packing) -> CompositeLayout {
        let mut align = match packing {
            Packing::Aligned => self.layout.structs,
            Packing::Packed => Align::ONE,
        };
        let mut end = 0;
        let place = |&field: &Type| {
            let field_align = match packing {
                Packing::Aligned => self.align_of(field),
                Packing::Packed => Align::ONE,
            };
            let offset = field_align.round_up(end);
            end = offset.saturating_add(self.size_of(field));
            align = align.max(field_align);
            offset
        };
        let field_offsets = fields.iter().map(place).collect();
        CompositeLayout {
            size: align.round_up(end),
            align,
            field_offsets,
        }
    }
}
