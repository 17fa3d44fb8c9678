//! The source language's types, for debuggers.

use crate::{Metadata, MetadataNode, MetadataOperand, Module, Type, TypeKind};

/// A type of the source language, as a debugger shows it. It belongs to the module that made it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DebugType {
    node: Metadata,
    ty: Type,
}

impl DebugType {
    /// The type of the IR that it describes.
    pub fn ty(self) -> Type {
        self.ty
    }
}

/// How a debugger reads the bits of a scalar.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Encoding {
    /// As false or true.
    Bool,
    /// As a signed integer.
    Signed,
    /// As an unsigned integer.
    Unsigned,
    /// As a character, so that a pointer to it shows a string.
    Char,
    /// As a floating-point number.
    Float,
}

impl Encoding {
    const fn keyword(self, ty: Type) -> &'static str {
        match (self, ty.as_int()) {
            (Self::Bool, _) => "DW_ATE_boolean",
            (Self::Signed, _) => "DW_ATE_signed",
            (Self::Unsigned, _) => "DW_ATE_unsigned",
            (Self::Char, Some(8)) => "DW_ATE_signed_char",
            (Self::Char, _) => "DW_ATE_UTF",
            (Self::Float, _) => "DW_ATE_float",
        }
    }
}

impl Module {
    /// The integer or floating-point type `ty`, under the `name` that the source has for it.
    #[track_caller]
    pub fn debug_scalar(&mut self, name: &str, ty: Type, encoding: Encoding) -> DebugType {
        let is_readable = match encoding {
            Encoding::Float => ty.is_float(),
            _ => ty.is_int(),
        };
        if !is_readable {
            let ty = self.display_type(ty);
            self.misuse(format!("{ty} cannot have the encoding `{encoding:?}`"));
        }
        let fields = [
            ("name", self.string_operand(name)),
            ("size", self.size_operand(ty)),
            ("encoding", self.literal_operand(encoding.keyword(ty))),
        ];
        self.shared_type(ty, self.debug_node("DIBasicType", fields))
    }

    /// A pointer to `pointee`, or with `None` to anything.
    #[track_caller]
    pub fn debug_pointer(&mut self, pointee: impl Into<Option<DebugType>>) -> DebugType {
        let fields = [
            ("tag", self.literal_operand("DW_TAG_pointer_type")),
            ("baseType", self.type_operand(pointee.into())),
            ("size", self.size_operand(Type::PTR)),
        ];
        self.shared_type(Type::PTR, self.debug_node("DIDerivedType", fields))
    }

    /// An array of `len` elements.
    #[track_caller]
    pub fn debug_array(&mut self, element: DebugType, len: u64) -> DebugType {
        let count = self.literal_operand(len.min(i64::MAX as u64));
        let range = self.shared_node(self.debug_node("DISubrange", [("count", count)]));
        let ranges = self.shared_node(MetadataNode::tuple([MetadataOperand::Node(range)]));
        let ty = self.array_type(element.ty, len);
        let fields = [
            ("tag", self.literal_operand("DW_TAG_array_type")),
            ("baseType", self.type_operand(Some(element))),
            ("size", self.size_operand(ty)),
            ("elements", MetadataOperand::Node(ranges)),
        ];
        self.shared_type(ty, self.debug_node("DICompositeType", fields))
    }

    /// The struct or [union](Module::union_type) `ty`, with a name and a type for each member.
    #[track_caller]
    pub fn debug_struct(
        &mut self,
        name: &str,
        ty: Type,
        members: &[(&str, DebugType)],
    ) -> DebugType {
        let contents = self.record_node(name, ty, Some(members));
        self.shared_type(ty, contents)
    }

    /// Like [`Module::debug_struct`], for one whose members may point to it. It is opaque until
    /// [`Module::define_debug_struct`] gives them.
    #[track_caller]
    pub fn declare_debug_struct(&mut self, name: &str, ty: Type) -> DebugType {
        let contents = self.record_node(name, ty, None);
        let node = self.add_metadata(contents);
        DebugType { node, ty }
    }

    /// Gives its `members` to a `record` from [`Module::declare_debug_struct`].
    #[track_caller]
    pub fn define_debug_struct(&mut self, record: DebugType, members: &[(&str, DebugType)]) {
        let is_open = self.field(record.node, "flags").is_some();
        let name = self.field(record.node, "name");
        let Some(name) = name
            .and_then(MetadataOperand::as_string)
            .filter(|_| is_open)
        else {
            return self
                .misuse("only a struct that is declared, and not yet defined, takes members");
        };
        let name = self.text(name).to_owned();
        *self.metadata_mut(record.node) = self.record_node(&name, record.ty, Some(members));
    }

    #[track_caller]
    fn record_node(
        &mut self,
        name: &str,
        ty: Type,
        members: Option<&[(&str, DebugType)]>,
    ) -> MetadataNode {
        let tag = match self.union_members(ty) {
            Some(_) => "DW_TAG_union_type",
            None => "DW_TAG_structure_type",
        };
        let mut fields = vec![
            ("tag", self.literal_operand(tag)),
            ("name", self.string_operand(name)),
        ];
        match members {
            Some(members) => fields.extend([
                ("size", self.size_operand(ty)),
                ("elements", self.member_list(name, ty, members)),
            ]),
            None => fields.push(("flags", self.literal_operand("DIFlagFwdDecl"))),
        }
        self.debug_node("DICompositeType", fields)
    }

    #[track_caller]
    fn member_list(
        &mut self,
        name: &str,
        ty: Type,
        members: &[(&str, DebugType)],
    ) -> MetadataOperand {
        let places: Vec<(Type, u64)> = match (self.union_members(ty), self.type_kind(ty)) {
            (Some(members), _) => members.iter().map(|&member| (member, 0)).collect(),
            (None, TypeKind::Struct(parts)) => {
                let offsets = (0..).map_while(|index| self.offset_of(ty, index));
                parts.fields.iter().copied().zip(offsets).collect()
            }
            _ => {
                self.misuse(format!("{} is not a struct", self.display_type(ty)));
                Vec::new()
            }
        };
        if places.len() != members.len() {
            let (given, wanted) = (members.len(), places.len());
            self.misuse(format!(
                "`{name}` is given {given} members, but its type has {wanted}"
            ));
        }
        let mut list = Vec::new();
        for (&(name, member), (stored, offset)) in members.iter().zip(places) {
            self.check_describes(name, member, stored);
            let fields = [
                ("tag", self.literal_operand("DW_TAG_member")),
                ("name", self.string_operand(name)),
                ("baseType", self.type_operand(Some(member))),
                ("size", self.size_operand(stored)),
                ("offset", self.literal_operand(offset.saturating_mul(8))),
            ];
            let member = self.shared_node(self.debug_node("DIDerivedType", fields));
            list.push(MetadataOperand::Node(member));
        }
        MetadataOperand::Node(self.shared_node(MetadataNode::tuple(list)))
    }

    fn shared_type(&mut self, ty: Type, contents: MetadataNode) -> DebugType {
        let node = self.shared_node(contents);
        DebugType { node, ty }
    }

    #[track_caller]
    fn size_operand(&self, ty: Type) -> MetadataOperand {
        self.literal_operand(self.size_of(ty).saturating_mul(8))
    }

    #[track_caller]
    pub(super) fn type_operand(&self, ty: Option<DebugType>) -> MetadataOperand {
        let Some(DebugType { node, .. }) = ty else {
            return MetadataOperand::Null;
        };
        match self.metadata(node).kind {
            Some(_) => MetadataOperand::Node(node),
            // The misuse has been recorded.
            None => MetadataOperand::Null,
        }
    }

    /// Checks that a debugger, told `described`, would read just the bytes of a `stored`.
    #[track_caller]
    pub(super) fn check_describes(&self, name: &str, described: DebugType, stored: Type) {
        let [told, held] = [described.ty, stored].map(|ty| self.size_of(ty));
        if told != held {
            let stored = self.display_type(stored);
            self.misuse(format!(
                "`{name}` is described as {told} bytes, but its {stored} has {held}"
            ));
        }
    }
}
