//! The OpenMP runtime's entry points: their names, signatures, attributes and effects.
//!
//! A function is a runtime call by its name alone, so [`Function::runtime_call`](crate::Function::runtime_call)
//! knows it however it came into the module. Nothing else compares these names.

mod table;

pub use self::table::RuntimeCall;
use crate::{
    Attribute, AttributeFlag, AttributeList, AttributePlace, Func, MemoryEffects, Module,
    Signedness, Type,
};

/// The type of a loop's counter. The calls that deal out iterations come in one version for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Counter {
    /// Signed, 32 bits: the suffix `_4`.
    I32,
    /// Unsigned, 32 bits: `_4u`.
    U32,
    /// Signed, 64 bits: `_8`.
    I64,
    /// Unsigned, 64 bits: `_8u`.
    U64,
}

impl Counter {
    const ALL: [Self; 4] = [Self::I32, Self::U32, Self::I64, Self::U64];

    /// The counter's type in the IR.
    pub const fn ty(self) -> Type {
        match self {
            Self::I32 | Self::U32 => Type::I32,
            Self::I64 | Self::U64 => Type::I64,
        }
    }

    /// How the counter's top bit is read.
    pub const fn signedness(self) -> Signedness {
        match self {
            Self::I32 | Self::I64 => Signedness::Signed,
            Self::U32 | Self::U64 => Signedness::Unsigned,
        }
    }
}

/// What a runtime call may do, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[non_exhaustive]
pub enum RuntimeEffect {
    /// Nothing, and equal arguments give equal results throughout one run of a function.
    Invariant,
    /// Nothing, but the result follows a setting that may change.
    Query,
    /// It keeps the calling thread's own books, and touches only what its arguments point to.
    Local,
    /// It changes state that other threads may see.
    Shared,
    /// It waits for other threads, and their writes become visible.
    Synchronises,
    /// It may run functions of the program, and so do anything.
    RunsCode,
}

impl RuntimeCall {
    /// The attributes that hold for every implementation of the call.
    pub fn attributes(self, module: &Module) -> AttributeList {
        use AttributeFlag::{Convergent, NoFree, NoSync, NoUnwind, WillReturn};
        let reads_settings = Attribute::Memory(MemoryEffects::READ_INACCESSIBLE);
        let attributes: &[Attribute] = match self.effect() {
            RuntimeEffect::Invariant | RuntimeEffect::Query => &[
                NoFree.into(),
                NoSync.into(),
                NoUnwind.into(),
                WillReturn.into(),
                reads_settings,
            ],
            RuntimeEffect::Synchronises => &[Convergent.into(), NoUnwind.into()],
            // An exception may not leave an OpenMP region.
            RuntimeEffect::Local | RuntimeEffect::Shared | RuntimeEffect::RunsCode => {
                &[NoUnwind.into()]
            }
        };
        module.attribute_list(
            attributes
                .iter()
                .map(|&attribute| (AttributePlace::Function, attribute)),
        )
    }
}

impl Module {
    /// The function for `call`, which is declared if the module does not have it yet.
    #[track_caller]
    pub fn runtime_function(&mut self, call: RuntimeCall) -> Func {
        self.find_function(call.name()).unwrap_or_else(|| {
            let func = self.declare_function(call.name(), call.signature());
            self[func].attributes = call.attributes(self);
            func
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    #[test]
    fn each_name_leads_back_to_its_call() {
        for call in RuntimeCall::all() {
            assert_eq!(RuntimeCall::from_name(call.name()), Some(call));
        }
        assert_eq!(RuntimeCall::from_name("__kmpc_for_static_init"), None);
    }

    #[test]
    fn a_counter_sets_the_suffix_and_the_types() {
        let call = RuntimeCall::DispatchInit(Counter::U64);
        assert_eq!(call.name(), "__kmpc_dispatch_init_8u");
        assert_eq!(
            call.signature().params[2..],
            [Type::I32, Type::I64, Type::I64, Type::I64, Type::I64]
        );
    }

    #[test]
    fn a_call_is_declared_once() {
        let mut module = Module::new(Target::Nvptx);
        let barrier = module.runtime_function(RuntimeCall::Barrier);
        assert_eq!(module.runtime_function(RuntimeCall::Barrier), barrier);
        assert_eq!(module[barrier].runtime_call(), Some(RuntimeCall::Barrier));
        assert!(module.function_has(barrier, AttributeFlag::Convergent));
    }
}
