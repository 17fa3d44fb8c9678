//! Storage for copies of list items, and their construction, assignment and destruction.

use ompir_ir::{Builder, Func, Intrinsic, PassBuilder, RuntimeCall, Type, Value};

use crate::program::builder::operands;
use crate::program::item::Lifecycle;
use crate::{Allocator, Directive, Item, OmpBuilder};

/// An [`Item`] whose length has been evaluated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Object {
    pub(crate) address: Value,
    pub(crate) ty: Type,
    /// An `i64`; `None` for a single element.
    pub(crate) count: Option<Value>,
    pub(crate) lifecycle: Lifecycle,
}

impl Object {
    pub(crate) fn new(address: Value, ty: Type, count: Option<Value>) -> Self {
        Self {
            address,
            ty,
            count,
            lifecycle: Lifecycle::default(),
        }
    }

    /// An object of the same kind, elsewhere.
    pub(crate) fn at(self, address: Value) -> Self {
        Self { address, ..self }
    }

    /// The run-time part of its length.
    pub(crate) fn dynamic_count(self) -> Option<Value> {
        self.count.filter(|count| count.as_const().is_none())
    }
}

/// Memory that must be given back, innermost first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Storage {
    pub(crate) address: Value,
    /// The stack pointer from before it, if its size is known only at run time.
    pub(super) stack: Option<Value>,
    pub(super) allocator: Option<Source>,
}

/// The handle of an allocator.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    /// A GPU does without it.
    Predefined(Value),
    /// One from `omp_init_allocator`, whose traits count on a GPU too.
    Own(Value),
}

impl OmpBuilder<'_> {
    /// `allocate`: gives `body` the address of `count` uninitialised elements from `allocator`,
    /// and frees them on every way out.
    #[track_caller]
    pub fn allocate<R>(
        &mut self,
        allocator: Allocator,
        element: Type,
        count: impl Into<ompir_ir::Operand>,
        body: impl FnOnce(&mut Self, Value) -> R,
    ) -> R {
        self.for_caller(|b| {
            let count = b.integer(count, Type::I64);
            b.check_length(Some(count), "allocate");
            let storage = b.reserve_from(Some(allocator), element, Some(count));
            let region = crate::program::builder::Region::new(Directive::Block);
            b.region(region, &mut |b, _| b.release(storage), |b| {
                b.confined(Directive::Block, |b| body(b, storage.address))
            })
            .0
        })
    }

    pub(crate) fn object(&mut self, mut item: Item) -> Object {
        (item.address, item.ty) = (self.own(item.address), self.module().own_type(item.ty));
        if self.type_of(item.address) != Type::PTR {
            self.misuse(format!(
                "a clause needs an address, not a value of type {}",
                self.module().display_type(self.type_of(item.address))
            ));
        }
        let count = item.count.map(|count| self.integer(count, Type::I64));
        self.check_length(count, &self.name_of(item.address));
        Object {
            address: item.address,
            ty: item.ty,
            count,
            lifecycle: item.lifecycle,
        }
    }

    /// What messages call the memory at `address`.
    pub(crate) fn name_of(&self, address: Value) -> String {
        let address = self.own(address);
        let name = match address.as_inst() {
            Some(inst) => self
                .body()
                .details(inst)
                .name
                .map(|name| self.module().text(name)),
            None => self
                .module()
                .as_symbol(address)
                .map(|symbol| self.module().symbol_name(symbol)),
        };
        name.unwrap_or("unnamed").to_owned()
    }

    /// The type of `count` elements, if that number is known now.
    pub(crate) fn fixed_type(&self, element: Type, count: Option<Value>) -> Option<Type> {
        let Some(count) = count else {
            return Some(element);
        };
        let len = self.known(count)?.max(0) as u64;
        Some(self.module().array_type(element, len))
    }

    /// The bytes in `count` elements.
    pub(crate) fn byte_count(&mut self, element: Type, count: Option<Value>) -> Value {
        let size = self.int(Type::I64, self.module().size_of(element).into());
        count.map_or(size, |count| self.product(count, size))
    }

    /// The bytes in a `ty`. AMD aligns wide integers less than a host does, so the size of a type
    /// that may hold one is left for the target to work out.
    pub(crate) fn size_on_any_target(&mut self, ty: Type) -> Value {
        if self.module().align_of(ty).bytes() <= 8 {
            return self.byte_count(ty, None);
        }
        let next = self.gep(ty, self.zero(Type::PTR), &[self.int(Type::I64, 1)]);
        self.as_bits(next)
    }

    /// Like [`OmpBuilder::size_on_any_target`], for `count` elements.
    pub(crate) fn bytes_on_any_target(&mut self, element: Type, count: Option<Value>) -> Value {
        let size = self.size_on_any_target(element);
        count.map_or(size, |count| self.product(count, size))
    }

    pub(crate) fn reserve(&mut self, element: Type, count: Option<Value>) -> Storage {
        let (address, stack) = match (self.fixed_type(element, count), count) {
            (None, Some(count)) => {
                // Globalization recognises these two as neighbours.
                let stack = self.intrinsic_as(Intrinsic::StackSave, Type::PTR, &[]);
                (self.stack_array(element, count), Some(stack))
            }
            (Some(ty), _) if ty.is_scalar() => (self.unset_variable(ty).address(), None),
            (ty, _) => (self.stack_slot(ty.unwrap_or(element)), None),
        };
        Storage {
            address,
            stack,
            allocator: None,
        }
    }

    pub(crate) fn reserve_from(
        &mut self,
        allocator: Option<Allocator>,
        element: Type,
        count: Option<Value>,
    ) -> Storage {
        let Some(allocator) = allocator else {
            return self.reserve(element, count);
        };
        let handle = self.allocator_handle(allocator);
        let null = self.zero(Type::PTR);
        let from_heap = |b: &mut Self| {
            let (bytes, align) = (
                b.byte_count(element, count),
                b.module().align_of(element).bytes().max(8),
            );
            [
                b.runtime(
                    RuntimeCall::AlignedAlloc,
                    &operands![b.thread_id(), align, bytes, handle],
                ),
                null,
            ]
        };
        let from_stack = |b: &mut Self| {
            let storage = b.reserve(element, count);
            [storage.address, storage.stack.unwrap_or(null)]
        };
        if let Allocator::Handle(_) = allocator {
            return Storage {
                address: from_heap(self)[0],
                stack: None,
                allocator: Some(Source::Own(handle)),
            };
        }
        let [address, stack] = self.values_per_target(from_heap, from_stack);
        Storage {
            address,
            stack: self.fixed_type(element, count).is_none().then_some(stack),
            allocator: Some(Source::Predefined(handle)),
        }
    }

    fn allocator_handle(&mut self, allocator: Allocator) -> Value {
        let number = match allocator {
            Allocator::Default => 1,
            Allocator::LargeCapacity => 2,
            Allocator::Constant => 3,
            Allocator::HighBandwidth => 4,
            Allocator::LowLatency => 5,
            Allocator::ContentionGroup => 6,
            Allocator::Team => 7,
            Allocator::Thread => 8,
            Allocator::Handle(handle) => return self.pack_word(handle, Type::PTR),
        };
        self.pack_word(self.int(Type::I64, number), Type::PTR)
    }

    pub(crate) fn release(&mut self, storage: Storage) {
        let restore = |b: &mut Self| {
            if let Some(stack) = storage.stack {
                b.intrinsic(Intrinsic::StackRestore, &[stack]);
            }
        };
        let free = |b: &mut Self, handle: Value| {
            b.runtime(
                RuntimeCall::Free,
                &operands![b.thread_id(), storage.address, handle],
            );
        };
        match storage.allocator {
            None => restore(self),
            Some(Source::Predefined(handle)) => self.per_target(|b| free(b, handle), restore),
            Some(Source::Own(handle)) => free(self, handle),
        }
    }

    /// Visits the elements of `object`, and those of `others` of the same shape, in step.
    pub(crate) fn for_each_element<const N: usize>(
        &mut self,
        object: Object,
        others: [Value; N],
        visit: impl FnOnce(&mut Self, Value, [Value; N]),
    ) {
        let Some(count) = object.count else {
            return visit(self, object.address, others);
        };
        self.for_range(0_i64, count, |b, index| {
            let element = b.element_address(object.ty, object.address, index);
            let others = others.map(|base| b.element_address(object.ty, base, index));
            visit(b, element, others);
        });
    }

    fn apply(&mut self, callback: Option<Func>, object: Object) {
        if let Some(callback) = callback {
            self.for_each_element(object, [], |b, element, []| {
                b.call(callback, &[element]);
            });
        }
    }

    pub(crate) fn construct_object(&mut self, object: Object) {
        self.apply(object.lifecycle.init, object);
    }

    pub(crate) fn destroy_object(&mut self, object: Object) {
        self.apply(object.lifecycle.destroy, object);
    }

    pub(crate) fn assign_object(&mut self, destination: Object, source: Value) {
        match destination.lifecycle.copy {
            Some(copy) => self.for_each_element(destination, [source], |b, element, [source]| {
                b.call(copy, &[element, source]);
            }),
            None => self.copy_bytes(destination, source),
        }
    }

    pub(crate) fn copy_bytes(&mut self, destination: Object, source: Value) {
        if destination.count.is_none() && destination.ty.is_scalar() {
            let value = self.load(destination.ty, source);
            return self.store(value, destination.address);
        }
        let bytes = self.bytes_on_any_target(destination.ty, destination.count);
        self.copy_memory(
            destination.address,
            source,
            bytes,
            self.module().align_of(destination.ty),
        );
    }
}
