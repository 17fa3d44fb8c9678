//! C's unions, which the IR has no type for.

use crate::{Module, Packing, Type};

impl Module {
    /// A named struct type with the size and the alignment of C's union of `members`. Each member is
    /// at the union's own address. [`ModuleBuilder::call_c`](crate::ModuleBuilder::call_c) knows
    /// the type for a union, also as a field of a struct.
    ///
    /// Giving one name to two different unions, or no member, is a misuse.
    #[track_caller]
    pub fn union_type(&mut self, name: &str, members: impl IntoIterator<Item = Type>) -> Type {
        let mut members: Box<[Type]> = members.into_iter().collect();
        for member in &mut members {
            *member = self.own_type(*member);
        }
        // As in clang, the first of the most aligned members stands for all.
        let rank = |&member: &Type| (self.align_of(member), self.size_of(member));
        let leader = members.iter().copied().rev().max_by_key(rank);
        let Some((leader, largest)) = leader.zip(members.iter().map(|&ty| self.size_of(ty)).max())
        else {
            self.misuse(format!("the union `{name}` has no member"));
            return self.struct_type([]);
        };
        let rest = self.align_of(leader).round_up(largest) - self.size_of(leader);
        let padding = (rest > 0).then(|| self.array_type(Type::I8, rest));
        let fields = [leader].into_iter().chain(padding);
        let ty = self.struct_type_with(Some(&format!("union.{name}")), fields, Packing::Aligned);
        if *self.unions.entry(ty).or_insert_with(|| members.clone()) != members {
            self.misuse(format!(
                "the union `{name}` is declared twice, with different members"
            ));
        }
        ty
    }

    /// The members of `ty`, if [`Module::union_type`] made it.
    pub(crate) fn union_members(&self, ty: Type) -> Option<&[Type]> {
        self.unions.get(&ty).map(|members| &**members)
    }
}
