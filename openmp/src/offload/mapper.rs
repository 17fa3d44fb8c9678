//! `declare mapper`: functions that tell libomptarget how to map each object of a type.

use ompir_ir::{Builder, Func, IntPredicate, RuntimeCall, Signature, Type, Value};

use super::entries::Entry;
use super::map::{MapKind, MapType};
use crate::builder::operands;
use crate::{Directive, Map, OmpBuilder, Program};

/// A user-defined way to map the objects of one type.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Mapper {
    pub(super) func: Func,
    pub(super) ty: Type,
}

/// What the runtime passes to a mapper.
#[derive(Clone, Copy)]
struct Request {
    handle: Value,
    base: Value,
    begin: Value,
    bytes: Value,
    map_type: Value,
    name: Value,
}

const DIRECTIONS: u64 = MapType::TO.union(MapType::FROM).bits();

impl Program {
    /// `declare mapper`. `describe` is given the address of one `ty`, and the mapper itself for
    /// the sake of recursive types. It gives the maps that stand for that object.
    ///
    /// A member is copied in the directions that both its own map and the mapper's user ask for.
    #[track_caller]
    pub fn mapper(
        &mut self,
        name: &str,
        ty: Type,
        describe: impl FnOnce(&mut OmpBuilder<'_>, Value, Mapper) -> Vec<Map>,
    ) -> Mapper {
        let signature = Signature::new(
            Type::VOID,
            [
                Type::PTR,
                Type::PTR,
                Type::PTR,
                Type::I64,
                Type::I64,
                Type::PTR,
            ],
        );
        let origin = ompir_ir::Origin::caller();
        let func = self.callback(&format!("omp.mapper.{name}"), signature, |b| {
            b.cursor().position.origin = Some(origin);
            let [handle, base, begin, bytes, map_type, name] =
                std::array::from_fn(|index| b.param(index));
            let (request, mapper) = (
                Request {
                    handle,
                    base,
                    begin,
                    bytes,
                    map_type,
                    name,
                },
                Mapper { func: b.func(), ty },
            );
            let count = b.udiv(bytes, b.module().size_of(ty).max(1));
            let (is_array, is_deletion) = (
                b.icmp(IntPredicate::Ugt, count, 1),
                b.has_flag(map_type, MapType::DELETE),
            );

            let is_pointee = b.has_flag(map_type, MapType::POINTER_AND_OBJECT);
            let (needs_whole, is_kept) = (b.or(is_array, is_pointee), b.not(is_deletion));
            let allocates = b.and(needs_whole, is_kept);
            b.if_then(allocates, |b| b.push_whole(request));
            b.for_range(0_i64, count, |b, index| {
                let object = b.element_address(ty, begin, index);
                let maps = b.confined(Directive::Block, |b| describe(b, object, mapper));
                b.push_members(request, &maps);
            });
            let frees = b.and(needs_whole, is_deletion);
            b.if_then(frees, |b| b.push_whole(request));
            b.ret_void();
        });
        Mapper { func, ty }
    }
}

impl OmpBuilder<'_> {
    fn has_flag(&mut self, map_type: Value, flag: MapType) -> Value {
        let bit = self.and(map_type, flag.bits());
        self.is_nonzero(bit)
    }

    /// The objects share one allocation, which nothing is copied for.
    fn push_whole(&mut self, request: Request) {
        let undirected = self.and(request.map_type, !DIRECTIONS);
        let map_type = self.or(undirected, MapType::IMPLICIT.bits());
        self.runtime(
            RuntimeCall::PushMapperComponent,
            &operands![
                request.handle,
                request.base,
                request.begin,
                request.bytes,
                map_type,
                request.name
            ],
        );
    }

    fn push_members(&mut self, request: Request, maps: &[Map]) {
        let mut entries = Vec::new();
        for group in self.group_maps(maps, MapKind::STRUCTURED, "declare mapper") {
            self.add_entries(&mut entries, &group);
        }
        // The runtime only asks whether a component has a parent. An exact position would
        // overflow its 16 bits in a long array, and then say that it has none.
        let has_parent = 1_u64 << Entry::PARENT_SHIFT;
        let earlier = self.runtime(RuntimeCall::MapperNumComponents, &operands![request.handle]);
        let follows_whole = self.is_nonzero(earlier);
        let outer = self.select(follows_whole, has_parent, 0_u64);
        let modifiers = self.and(
            request.map_type,
            (MapType::ALWAYS | MapType::DELETE | MapType::CLOSE | MapType::HOLD).bits(),
        );
        let allowed = self.or(request.map_type, !DIRECTIONS);
        for entry in entries {
            let own = self.and(allowed, entry.map_type.bits());
            let own = self.or(own, modifiers);
            let map_type = if entry.parent.is_some() {
                self.or(own, has_parent)
            } else {
                self.or(own, outer)
            };
            let name = self.describe_mapped(&entry.name);
            let name = self.program.string_address("omp.name", &name).into();
            let arguments = [
                request.handle,
                entry.base,
                entry.begin,
                entry.bytes,
                map_type,
                name,
            ];
            match entry.mapper {
                Some(mapper) => self.call(mapper.func, &arguments),
                None => self.runtime(RuntimeCall::PushMapperComponent, &arguments.map(Into::into)),
            };
        }
    }
}
