//! What a derived type needs besides a copy of its bytes.
//!
//! Flang describes each type in a constant, which its own runtime walks recursively. No driver can
//! size the stack for that, so the descriptions are read here, and each type gets functions of its own.

use hashbrown::HashMap;
use ompir_ir::IntPredicate::{Eq, Ne};
use ompir_ir::{
    Builder, Const, ConstKind, Error, ErrorKind, Func, Global, Linkage, Module, ModuleBuilder,
    Reachable, Signature, Signedness, Symbol, Type, TypeKind, Value,
};

use super::assign::copy_bytes;
use super::descriptor::{self, Descriptor, Field, HAS_ADDENDUM, type_code};
use super::{Code, Inlining, fail, fail_if, shared};

const DESCRIPTION_TYPE: &str = "_QM__fortran_type_infoTderivedtype";

/// What can be done to an object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Operation {
    /// Gives the components their default values.
    Initialise,
    /// Gives a copy of an object's bytes allocatable components of its own.
    Deepen,
    /// Frees the allocatable components.
    Destroy,
}

/// The types that the module's code may meet.
pub(super) struct DerivedTypes {
    all: Vec<DerivedType>,
    by_description: HashMap<Global, usize>,
}

struct DerivedType {
    description: Global,
    name: String,
    bytes: u64,
    components: Vec<Component>,
    /// The offset of each procedure pointer, and its first value.
    procedure_pointers: Vec<(u64, Const)>,
    needs_initialising: bool,
    has_allocatables: bool,
    has_finaliser: bool,
    has_defined_assignment: bool,
}

struct Component {
    offset: u64,
    /// That of its descriptor, if it is a pointer or an allocatable.
    attribute: Option<u8>,
    rank: u8,
    /// The number of its elements, if it has no descriptor.
    count: u64,
    type_code: u8,
    /// Zero for a derived type or a deferred length.
    element_bytes: u64,
    derived_type: Option<Global>,
    initial: Option<Global>,
}

impl DerivedTypes {
    pub(super) fn of(module: &Module) -> Result<Self, Error> {
        let is_description = |&global: &Global| {
            matches!(module.type_kind(module[global].ty), TypeKind::Struct(parts)
                if parts.name.is_some_and(|name| module.text(name).starts_with(DESCRIPTION_TYPE)))
                && !module.is_declaration(global)
        };
        let mut descriptions: Vec<Global> = module.globals().filter(is_description).collect();
        if !descriptions.is_empty() {
            // The others may name procedures that no device has.
            let is_root = |&symbol: &Symbol| {
                module.is_kernel(symbol) || !module.symbol(symbol).linkage.is_discardable()
            };
            let reachable = Reachable::new(module, module.symbols().filter(is_root));
            descriptions.retain(|&global| reachable.contains(global.into()));
        }
        let read = |&global: &Global| {
            DerivedType::read(module, global).ok_or_else(|| {
                let name = module.symbol_name(global);
                let message = format!("@{name} does not describe a derived type as flang 22 does");
                Error::new(ErrorKind::Unsupported, message).at(module[global].symbol.origin)
            })
        };
        Ok(Self {
            all: descriptions.iter().map(read).collect::<Result<_, _>>()?,
            by_description: descriptions.into_iter().zip(0..).collect(),
        })
    }

    fn needing(&self, operation: Operation) -> impl Iterator<Item = &DerivedType> {
        self.all.iter().filter(move |ty| ty.needs(operation))
    }

    fn find(&self, description: Option<Global>) -> Option<&DerivedType> {
        Some(&self.all[*self.by_description.get(&description?)?])
    }

    /// Whether `operation` does anything to the elements of `array`.
    pub(super) fn concerns(
        &self,
        b: &mut Code<'_>,
        operation: Operation,
        array: Descriptor,
    ) -> Value {
        if self.needing(operation).next().is_none() {
            return b.value(false);
        }
        let actual = array.derived_type(b);
        let none = b.value(false);
        self.needing(operation).fold(none, |is_earlier, ty| {
            let described = address(b, ty.description);
            let is_it = b.icmp(Eq, actual, described);
            b.or(is_earlier, is_it)
        })
    }

    /// Does `operation` to each element of `array`.
    pub(super) fn apply(&self, b: &mut Code<'_>, operation: Operation, array: Descriptor) {
        if self.needing(operation).next().is_none() {
            return;
        }
        let is_concerned = self.concerns(b, operation, array);
        b.if_then(is_concerned, |b| {
            let function = (&*format!("{operation:?}"), Type::VOID, Inlining::Never);
            shared(b, function, [array.0], |b, [array]| {
                let actual = Descriptor(array).derived_type(b);
                Descriptor(array).for_each_element(b, [], |b, element, []| {
                    for ty in self.needing(operation) {
                        let described = address(b, ty.description);
                        let is_it = b.icmp(Eq, actual, described);
                        b.if_then(is_it, |b| ty.call(b, operation, element));
                    }
                });
            });
        });
    }

    /// Defines the functions that [`DerivedTypes::apply`] has called, and those that they may call.
    pub(super) fn define_operations(&self, module: &mut Module) {
        for operation in [Operation::Initialise, Operation::Deepen, Operation::Destroy] {
            let is_called = |ty: &DerivedType| {
                module
                    .find_function(&ty.function_name(module, operation))
                    .is_some()
            };
            if !self.needing(operation).any(is_called) {
                continue;
            }
            for ty in self.needing(operation) {
                let func = ty.function(module, operation);
                module[func].symbol.linkage = Linkage::Internal;
                module.define(func, |b| self.build(b, operation, ty));
            }
        }
    }

    fn build(&self, b: &mut Code<'_>, operation: Operation, ty: &DerivedType) {
        let lacking = match operation {
            Operation::Deepen if ty.has_defined_assignment => Some("defined assignment"),
            Operation::Destroy if ty.has_finaliser => Some("final procedure"),
            _ => None,
        };
        if let Some(lacking) = lacking {
            return fail(
                b,
                &format!("a GPU cannot call the {lacking} of type {}", ty.name),
            );
        }
        let object = b.param(0);
        for component in &ty.components {
            let place = b.element_address(Type::I8, object, component.offset);
            match (operation, component.attribute, component.initial) {
                (Operation::Initialise, _, Some(initial)) => {
                    let bytes = b.value(b.module().size_of(b.module()[initial].ty));
                    let initial = address(b, initial);
                    copy_bytes(b, place, initial, bytes);
                }
                (Operation::Initialise, Some(attribute), None) => {
                    self.establish(b, Descriptor(place), component, attribute);
                }
                (_, None, _) => {
                    let count = b.value(component.count);
                    self.apply_to_run(b, operation, component, place, count);
                }
                (_, Some(descriptor::ALLOCATABLE), _) => {
                    let is_allocated = Descriptor(place).is_allocated(b);
                    b.if_then(is_allocated, |b| {
                        self.change_allocated(b, operation, Descriptor(place), component)
                    });
                }
                (_, Some(_), _) => {}
            }
        }
        if operation == Operation::Initialise {
            for &(offset, initial) in &ty.procedure_pointers {
                let place = b.element_address(Type::I8, object, offset);
                b.store(initial, place);
            }
        }
        b.ret_void();
    }

    /// Does `operation` to `count` adjacent elements of the component's type.
    fn apply_to_run(
        &self,
        b: &mut Code<'_>,
        operation: Operation,
        component: &Component,
        first: Value,
        count: Value,
    ) {
        let Some(ty) = self
            .find(component.derived_type)
            .filter(|ty| ty.needs(operation))
        else {
            return;
        };
        b.for_range(0, count, |b, index| {
            let offset = b.mul(index, ty.bytes);
            let element = b.element_address(Type::I8, first, offset);
            ty.call(b, operation, element);
        });
    }

    fn establish(&self, b: &mut Code<'_>, array: Descriptor, component: &Component, attribute: u8) {
        let derived_type = self.find(component.derived_type);
        let bytes = b.value(derived_type.map_or(component.element_bytes, |ty| ty.bytes));
        let (code, rank) = (b.value(component.type_code), b.value(component.rank));
        array.establish(b, code, bytes, rank);
        array.set(b, Field::Attribute, attribute);
        if matches!(component.type_code, type_code::STRUCT | type_code::OTHER) {
            array.set(b, Field::Extra, HAS_ADDENDUM);
            let (declared, addendum) = (component.declared_type(b), array.addendum(b));
            b.store(declared, addendum);
        }
    }

    fn change_allocated(
        &self,
        b: &mut Code<'_>,
        operation: Operation,
        array: Descriptor,
        component: &Component,
    ) {
        if matches!(component.type_code, type_code::STRUCT | type_code::OTHER) {
            let (actual, declared) = (array.derived_type(b), component.declared_type(b));
            let (is_known, is_other) = (b.icmp(Ne, actual, 0), b.icmp(Ne, actual, declared));
            let is_extended = b.and(is_known, is_other);
            fail_if(
                b,
                is_extended,
                "a GPU cannot copy or free a component of another type than its declared one",
            );
        }
        let (base, count) = (array.get(b, Field::Base), array.size(b));
        if operation == Operation::Destroy {
            self.apply_to_run(b, operation, component, base, count);
            return array.free(b);
        }
        let element_bytes = array.get(b, Field::ElementBytes);
        let bytes = b.mul(count, element_bytes);
        let own = descriptor::allocate(b, bytes);
        copy_bytes(b, own, base, bytes);
        array.set(b, Field::Base, own);
        self.apply_to_run(b, operation, component, own, count);
    }
}

impl DerivedType {
    fn needs(&self, operation: Operation) -> bool {
        match operation {
            Operation::Initialise => self.needs_initialising,
            Operation::Deepen => self.has_allocatables || self.has_defined_assignment,
            Operation::Destroy => self.has_allocatables || self.has_finaliser,
        }
    }

    fn function_name(&self, module: &Module, operation: Operation) -> String {
        format!(
            "__ompir_fortran.{operation:?}.{}",
            module.symbol_name(self.description)
        )
    }

    fn function(&self, module: &mut Module, operation: Operation) -> Func {
        let name = self.function_name(module, operation);
        module.declare_function(&name, Signature::new(Type::VOID, [Type::PTR]))
    }

    fn call(&self, b: &mut Code<'_>, operation: Operation, element: Value) {
        let func = self.function(b.module_mut(), operation);
        b.call(func, &[element]);
    }

    /// The fields are those of `DerivedType` in flang's module `__fortran_type_info`.
    fn read(module: &Module, description: Global) -> Option<Self> {
        let record = Record::of(module, description)?;
        let lacks = |index| Some(record.field(index)?.number()? == 0);
        let procedure_pointer =
            |row: Record<'_>| Some((row.field(1)?.number()?, row.field(2)?.field(0)?.constant));
        let name = record
            .field(1)?
            .target()
            .and_then(|name| Record::of(module, name));
        let name = match name.map(|name| module.const_kind(name.constant)) {
            Some(ConstKind::Bytes(name)) => String::from_utf8_lossy(name).into_owned(),
            _ => module.symbol_name(description).to_owned(),
        };
        Some(Self {
            description,
            name,
            bytes: record.field(2)?.number()?,
            components: record
                .field(6)?
                .rows()
                .map(Component::read)
                .collect::<Option<_>>()?,
            procedure_pointers: record
                .field(7)?
                .rows()
                .map(procedure_pointer)
                .collect::<Option<_>>()?,
            needs_initialising: lacks(11)?,
            has_allocatables: lacks(12)?,
            has_finaliser: lacks(13)?,
            has_defined_assignment: lacks(14)?,
        })
    }
}

impl Component {
    fn declared_type(&self, b: &mut Code<'_>) -> Value {
        match self.derived_type {
            Some(description) => address(b, description),
            None => b.zero(Type::PTR),
        }
    }

    /// The fields are those of `Component` in the same module.
    fn read(record: Record<'_>) -> Option<Self> {
        let number = |index| record.field(index)?.number();
        let attribute = match number(1)? {
            1 => None,
            2 => Some(descriptor::POINTER),
            3 => Some(descriptor::ALLOCATABLE),
            _ => return None,
        };
        let extent = |bounds: Record<'_>| {
            let [lower, upper] = [0, 1].map(|end| bounds.field(end)?.stated());
            u64::try_from(upper?.checked_sub(lower?)?.max(-1).checked_add(1)?).ok()
        };
        let mut bounds = record.field(10)?.rows().filter(|_| attribute.is_none());
        let derived_type = record.field(8)?.target();
        let length = record.field(7)?.stated().unwrap_or(0).max(0) as u64;
        let (type_code, element_bytes) = match (number(2)?, derived_type) {
            (6, Some(_)) => (type_code::STRUCT, 0),
            (6, None) => (type_code::OTHER, 0),
            (category, _) => intrinsic_type(category, number(3)?, length)?,
        };
        Some(Self {
            offset: number(6)?,
            attribute,
            rank: number(4)?.try_into().ok()?,
            count: bounds.try_fold(1_u64, |count, bounds| count.checked_mul(extent(bounds)?))?,
            type_code,
            element_bytes,
            derived_type,
            initial: record.field(11)?.target(),
        })
    }
}

/// The code and the size of the type of this category and kind, which has `length` if it is a string.
fn intrinsic_type(category: u64, kind: u64, length: u64) -> Option<(u8, u64)> {
    let doublings = kind.checked_ilog2().filter(|&doublings| doublings <= 4)? as u8;
    // The codes of real and complex numbers go through the kinds in this order.
    let real = [(2, 2), (3, 2), (4, 4), (8, 8), (10, 16), (10, 16), (16, 16)];
    let real = |code_of_kind_4: &u8, parts: u64| {
        let index = real.iter().position(|&(own, _)| own == kind)?;
        Some((code_of_kind_4 - 2 + index as u8, parts * real[index].1))
    };
    match (category, kind) {
        (0, _) => Some((type_code::INTEGERS.start() + doublings, kind)),
        (1, _) => Some((type_code::UNSIGNED.start() + doublings, kind)),
        (2, _) => real(type_code::REALS.start(), 1),
        (3, _) => real(type_code::COMPLEXES.start(), 2),
        (4, 1) => Some((type_code::CHAR, length)),
        (4, _) => Some((
            type_code::WIDE_CHARS.start() + doublings - 1,
            kind.checked_mul(length)?,
        )),
        (5, 1) => Some((type_code::BOOL, 1)),
        (5, _) => Some((type_code::WIDE_LOGICALS.start() + doublings - 1, kind)),
        _ => None,
    }
}

/// A part of a description.
#[derive(Clone, Copy)]
struct Record<'a> {
    module: &'a Module,
    constant: Const,
}

impl<'a> Record<'a> {
    fn of(module: &'a Module, global: Global) -> Option<Self> {
        let constant = module[global].initializer?;
        Some(Self { module, constant })
    }

    fn field(self, index: u64) -> Option<Self> {
        let constant = self.module.const_member(self.constant, index)?;
        Some(Self { constant, ..self })
    }

    fn number(self) -> Option<u64> {
        self.module.as_unsigned(self.constant)?.try_into().ok()
    }

    /// The number in a `Value`, if it is explicit.
    fn stated(self) -> Option<i64> {
        const EXPLICIT: u64 = 2;
        (self.field(0)?.number()? == EXPLICIT).then_some(self.field(2)?.number()?.cast_signed())
    }

    /// What a descriptor or a C pointer points to.
    fn target(self) -> Option<Global> {
        let mut address = self.field(0)?.constant;
        while let ConstKind::Expr(ompir_ir::Op::Cast(_), _, operands) =
            self.module.const_kind(address)
        {
            address = operands[0];
        }
        self.module.as_global(address)
    }

    /// The elements of the array that a descriptor points to.
    fn rows(self) -> impl Iterator<Item = Self> {
        let table = self.target().and_then(|table| Self::of(self.module, table));
        (0..).map_while(move |index| table?.field(index))
    }
}

fn address(b: &mut Code<'_>, global: Global) -> Value {
    b.convert(b.address_of(global), Type::PTR, Signedness::Unsigned)
}
