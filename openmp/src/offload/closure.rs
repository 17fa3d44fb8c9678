//! Closures: records whose pointers are translated whenever a target region uses them.

use ompir_ir::{Builder, Packing, Type, Value};

use super::entries::Entry;
use super::map::MapType;
use crate::{OmpBuilder, Program};

/// One field of a closure.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Captured {
    /// A value of this type, which may be another closure.
    Value(Type),
    /// A pointer. It is translated if something else has mapped what it points to.
    Pointer,
    /// The address of a variable of this type, which may be another closure. The variable is
    /// mapped `tofrom` unless it is mapped already, and the address is translated.
    Reference(Type),
}

impl Program {
    /// A struct type with one field for each capture. Whenever a target region uses an object of
    /// this type, mapped or captured by default, its pointers and references are translated.
    #[track_caller]
    pub fn closure_type(&mut self, name: &str, captures: &[Captured]) -> Type {
        let field = |capture: &Captured| {
            if let Captured::Value(ty) = capture {
                *ty
            } else {
                Type::PTR
            }
        };
        let ty =
            self.module
                .struct_type_with(Some(name), captures.iter().map(field), Packing::Aligned);
        if self
            .closures
            .insert(ty, captures.to_vec())
            .is_some_and(|earlier| earlier != captures)
        {
            self.misuse(format!(
                "the closure type `{name}` is declared twice, with different captures"
            ));
        }
        ty
    }
}

/// A pointer or a reference somewhere in a closure.
#[derive(Clone, Copy, Debug)]
struct Link {
    field: Value,
    held: Value,
    referent: Option<Type>,
}

impl OmpBuilder<'_> {
    pub(super) fn is_closure(&self, ty: Type) -> bool {
        self.program.closures.contains_key(&ty)
    }

    /// The links of the closure at `address`, and of the closures that it holds by value.
    fn links(&mut self, address: Value, ty: Type) -> Vec<Link> {
        let mut links = Vec::new();
        for (index, capture) in
            (0..).zip(self.program.closures.get(&ty).cloned().unwrap_or_default())
        {
            let referent = match capture {
                Captured::Value(inner) if !self.is_closure(inner) => continue,
                Captured::Value(inner) => {
                    let field = self.field_address(ty, address, index);
                    links.extend(self.links(field, inner));
                    continue;
                }
                Captured::Pointer => None,
                Captured::Reference(referent) => Some(referent),
            };
            let field = self.field_address(ty, address, index);
            links.push(Link {
                field,
                held: self.load(Type::PTR, field),
                referent,
            });
        }
        links
    }

    /// Has the runtime patch the closure of the last entry, which is a kernel's parameter, just
    /// before the launch. What it refers to is added to `later`, as pairs of address and type.
    pub(super) fn patch_closure(
        &mut self,
        entries: &mut Vec<Entry>,
        ty: Type,
        later: &mut Vec<(Value, Type)>,
    ) {
        const PATCH: MapType = MapType::POINTER_AND_OBJECT
            .union(MapType::LITERAL)
            .union(MapType::IMPLICIT);
        let parent = entries.len() - 1;
        let Entry {
            begin,
            map_type,
            name,
            ..
        } = entries[parent].clone();
        let links = self.links(begin, ty);
        for link in &links {
            let bytes = link.referent.map_or(self.int(Type::I64, 0), |referent| {
                self.byte_count(referent, None)
            });
            entries.push(Entry {
                base: link.field,
                parent: Some(parent),
                ..Entry::new(link.held, bytes, PATCH, name.clone())
            });
            later.extend(link.referent.map(|referent| (link.held, referent)));
        }
        if map_type.contains(MapType::FROM) {
            self.attach_links(entries, parent, &links);
        }
    }

    /// Keeps the host's pointers in the closure of the last entry from being overwritten by the
    /// device's when it is copied back.
    pub(super) fn protect_closure(&mut self, entries: &mut Vec<Entry>, ty: Type) {
        let parent = entries.len() - 1;
        let links = self.links(entries[parent].begin, ty);
        self.attach_links(entries, parent, &links);
    }

    /// The runtime restores an attached pointer after a copy, but not one that it has patched.
    fn attach_links(&mut self, entries: &mut Vec<Entry>, parent: usize, links: &[Link]) {
        let (nothing, name) = (self.int(Type::I64, 0), entries[parent].name.clone());
        let attach = |link: &Link| Entry {
            base: link.field,
            parent: Some(parent),
            ..Entry::new(
                link.held,
                nothing,
                MapType::POINTER_AND_OBJECT | MapType::IMPLICIT,
                name.clone(),
            )
        };
        entries.extend(links.iter().map(attach));
    }
}
