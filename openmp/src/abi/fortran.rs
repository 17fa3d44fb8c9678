//! The entry points of flang's runtime that a GPU has.

use ompir_ir::{Signature, Type};

const PREFIX: &str = "_FortranA";

/// An entry point that takes descriptors.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Routine {
    Assign(Assignment),
    /// Makes a contiguous copy of an actual argument.
    CopyIn,
    /// Copies that back, and frees it.
    CopyOut,
    Initialise,
    Destroy,
    /// The three steps of an array constructor.
    BeginArray,
    PushValue,
    PushBytes,
    IsContiguous,
    Size,
    Extent,
    LowerBound,
    Trim,
    PrintArray,
    /// Reduces a whole array.
    Total(Reduction, Element),
    /// Reduces along `DIM`. Only the descriptor has the type.
    Partial(Reduction),
    DotProduct(Element),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Assignment {
    Ordinary,
    /// To storage that holds no value yet.
    ToTemporary,
    /// To strings that keep their length even if they are allocated anew.
    KeepingLength,
    /// To an allocatable that takes on the type of what it is given.
    Polymorphic,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Value(Extreme),
    Location(Extreme),
    Any,
    All,
    Count,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Extreme {
    Greatest,
    Least,
}

/// The type of an array's elements. That of a complex number is given by its parts.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Element {
    Integer(Type),
    Real(Type),
    Complex(Type),
    Logical,
}

/// What a parameter is for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Param {
    /// What the routine fills in or writes through: a descriptor, a complex result or its own state.
    Result,
    Array,
    Other,
    /// A descriptor, or null.
    Mask,
    Dim,
    Kind,
    /// `BACK`, or another truth value.
    Flag,
    Statement,
    File,
    Line,
}

/// What an entry point does besides giving a value. None has a parallel region.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Effect {
    None,
    /// It prints, or stops the program.
    Reports,
    /// It writes to its first argument and what that describes, perhaps what its second describes.
    Writes,
    /// It writes to its first argument, and copies the bytes at its second to the heap.
    Keeps,
}

impl Effect {
    pub(crate) fn of(name: &str) -> Option<Self> {
        let stem = name.strip_prefix(PREFIX)?;
        let starts_with_any = |stems: &[&str]| stems.iter().any(|start| stem.starts_with(start));
        if starts_with_any(&["ModReal", "ModuloReal", "CharacterCompareScalar"]) {
            return Some(Self::None);
        }
        if starts_with_any(&[
            "StopStatement",
            "ReportFatalUserError",
            "ioBeginExternalListOutput",
            "ioOutput",
            "ioEndIoStatement",
        ]) {
            return Some(Self::Reports);
        }
        Routine::named(name).map(|routine| match routine.params()[0] {
            _ if routine == Routine::PushBytes => Self::Keeps,
            Param::Result => Self::Writes,
            _ => Self::None,
        })
    }
}

impl Routine {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix(PREFIX)? {
            "Assign" => Self::Assign(Assignment::Ordinary),
            "AssignTemporary" => Self::Assign(Assignment::ToTemporary),
            "AssignExplicitLengthCharacter" => Self::Assign(Assignment::KeepingLength),
            "AssignPolymorphic" => Self::Assign(Assignment::Polymorphic),
            "CopyInAssign" => Self::CopyIn,
            "CopyOutAssign" => Self::CopyOut,
            "Initialize" => Self::Initialise,
            "Destroy" | "DestroyWithoutFinalization" => Self::Destroy,
            "InitArrayConstructorVector" => Self::BeginArray,
            "PushArrayConstructorValue" => Self::PushValue,
            "PushArrayConstructorSimpleScalar" => Self::PushBytes,
            "IsContiguous" => Self::IsContiguous,
            "Size" => Self::Size,
            "SizeDim" => Self::Extent,
            "LboundDim" => Self::LowerBound,
            "Trim" => Self::Trim,
            "ioOutputDescriptor" => Self::PrintArray,
            stem => return Self::reducing(stem),
        })
    }

    fn reducing(stem: &str) -> Option<Self> {
        use Reduction::*;
        // Those with a complex result store it through a pointer, and have this in their names.
        let rest = stem.strip_prefix("Cpp").unwrap_or(stem);
        if rest.contains("Complex") == (rest == stem) {
            return None;
        }
        if let Some(suffix) = rest.strip_prefix("DotProduct") {
            return Element::named(suffix).map(Self::DotProduct);
        }
        let reductions = [
            ("Sum", Sum),
            ("Product", Product),
            ("Maxval", Value(Extreme::Greatest)),
            ("Minval", Value(Extreme::Least)),
            ("Maxloc", Location(Extreme::Greatest)),
            ("Minloc", Location(Extreme::Least)),
            ("Any", Any),
            ("All", All),
            ("Count", Count),
        ];
        let (suffix, reduction) = (reductions.into_iter())
            .find_map(|(name, reduction)| Some((rest.strip_prefix(name)?, reduction)))?;
        match (reduction, suffix, Element::named(suffix)) {
            (_, "Dim", _) => Some(Self::Partial(reduction)),
            (Any | All | Count, "", _) => Some(Self::Total(reduction, Element::Logical)),
            (Any | All | Count, ..)
            | (Value(_) | Location(_), _, Some(Element::Complex(_)))
            | (_, _, None | Some(Element::Logical)) => None,
            (_, _, Some(element)) => Some(Self::Total(reduction, element)),
        }
    }

    pub(crate) fn params(self) -> &'static [Param] {
        use Param::*;
        use Reduction::{All, Any, Count, Location};
        match self {
            Self::Assign(_) | Self::CopyIn | Self::CopyOut | Self::Trim => {
                &[Result, Array, File, Line]
            }
            Self::Initialise => &[Result, File, Line],
            Self::Destroy => &[Result],
            Self::BeginArray => &[Result, Array, Flag, File, Line],
            Self::PushValue => &[Result, Array],
            Self::PushBytes => &[Result, Other],
            Self::IsContiguous => &[Array],
            Self::Size => &[Array, File, Line],
            Self::Extent | Self::LowerBound => &[Array, Dim, File, Line],
            Self::PrintArray => &[Statement, Array],
            Self::Total(Location(_), _) => &[Result, Array, Kind, File, Line, Mask, Flag],
            Self::Total(_, Element::Logical) => &[Array, File, Line, Dim],
            Self::Total(_, Element::Complex(_)) => &[Result, Array, File, Line, Dim, Mask],
            Self::Total(..) => &[Array, File, Line, Dim, Mask],
            Self::Partial(Location(_)) => &[Result, Array, Kind, Dim, File, Line, Mask, Flag],
            Self::Partial(Count) => &[Result, Array, Dim, Kind, File, Line],
            Self::Partial(Any | All) => &[Result, Array, Dim, File, Line],
            Self::Partial(_) => &[Result, Array, Dim, File, Line, Mask],
            Self::DotProduct(Element::Complex(_)) => &[Result, Array, Other, File, Line],
            Self::DotProduct(_) => &[Array, Other, File, Line],
        }
    }

    pub(crate) fn signature(self) -> Signature {
        let result = match self {
            _ if self.params()[0] == Param::Result => Type::VOID,
            Self::Size | Self::Extent | Self::LowerBound | Self::Total(Reduction::Count, _) => {
                Type::I64
            }
            Self::Total(_, Element::Integer(ty) | Element::Real(ty))
            | Self::DotProduct(Element::Integer(ty) | Element::Real(ty)) => ty,
            _ => Type::I1,
        };
        let params = self.params().iter().map(|param| match param {
            Param::Dim | Param::Kind | Param::Line => Type::I32,
            Param::Flag => Type::I1,
            _ => Type::PTR,
        });
        Signature::new(result, params)
    }
}

impl Element {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "Integer1" => Self::Integer(Type::I8),
            "Integer2" => Self::Integer(Type::I16),
            "Integer4" => Self::Integer(Type::I32),
            "Integer8" => Self::Integer(Type::I64),
            "Real4" => Self::Real(Type::F32),
            "Real8" => Self::Real(Type::F64),
            "Complex4" => Self::Complex(Type::F32),
            "Complex8" => Self::Complex(Type::F64),
            "Logical" => Self::Logical,
            _ => return None,
        })
    }
}
