//! The numbers of metadata nodes.
//!
//! Counting the nodes would let one new function renumber those of all the others. So each number
//! comes from a hash: of the node's contents, or, where those say nothing of which node it is, as
//! for a loop's, of the name of the symbol that leads to it. Nodes with the same hash take the
//! numbers that follow from it in turn.

use std::borrow::Cow;
use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashMap;
use ompir_ir::{Fingerprint, Metadata, MetadataNode, MetadataOperand, Module, Name};

use crate::LlvmVersion;
use crate::metadata::is_known;

const NUMBERS: Range<u64> = 10_000_000..100_000_000;

/// What tells a node from others.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Identity {
    #[default]
    Unknown,
    /// That of its operands is being found.
    Pending,
    /// Nothing but its owner.
    Anonymous,
    Contents(Fingerprint),
}

pub(crate) struct Nodes<'m> {
    module: &'m Module,
    version: LlvmVersion,
    /// The nodes that the printer makes up, whose handles follow the module's.
    added: Vec<MetadataNode>,
    /// Those of them that are no more than their contents.
    shared: HashMap<MetadataNode, Metadata>,
    identities: SecondaryMap<Metadata, Identity>,
    numbers: SecondaryMap<Metadata, Option<u32>>,
    /// The numbered nodes with their owners, in the order that they were first mentioned.
    pub(crate) in_order: Vec<(Metadata, Fingerprint)>,
    taken: HashMap<u32, Metadata>,
    /// How many of the numbers that follow from each hash have been tried.
    tries: HashMap<Fingerprint, u32>,
    /// Of the name of the symbol or list that the text is now in.
    pub(crate) owner: Fingerprint,
}

impl<'m> Nodes<'m> {
    pub(crate) fn new(module: &'m Module, version: LlvmVersion) -> Self {
        Self {
            module,
            version,
            added: Vec::new(),
            shared: HashMap::new(),
            identities: SecondaryMap::new(),
            numbers: SecondaryMap::new(),
            in_order: Vec::new(),
            taken: HashMap::new(),
            tries: HashMap::new(),
            owner: Fingerprint::default(),
        }
    }

    pub(crate) fn add(&mut self, contents: MetadataNode) -> Metadata {
        let new = Metadata::new(self.module.metadata_nodes().len() + self.added.len());
        let node = if contents.is_distinct {
            new
        } else {
            *self.shared.entry(contents.clone()).or_insert(new)
        };
        self.added.extend((node == new).then_some(contents));
        node
    }

    pub(crate) fn get(&self, node: Metadata) -> Cow<'m, MetadataNode> {
        match node.index().checked_sub(self.module.metadata_nodes().len()) {
            Some(index) => Cow::Owned(self.added[index].clone()),
            None => Cow::Borrowed(self.module.metadata(node)),
        }
    }

    /// Knows `node` by `name`, whatever is in it.
    pub(crate) fn identify(&mut self, node: Metadata, name: &str) {
        self.identities[node] = Identity::Contents(Fingerprint::of("named").and(name));
    }

    pub(crate) fn has_number(&self, node: Metadata) -> bool {
        self.numbers[node].is_some()
    }

    pub(crate) fn number(&mut self, node: Metadata) -> u32 {
        if let Some(number) = self.numbers[node] {
            return number;
        }
        let hash = match self.identity(node) {
            Identity::Contents(hash) => hash,
            _ => self.owner,
        };
        let candidate = |turn: u32| {
            let bits = hash.and(turn.to_le_bytes()).bits();
            (NUMBERS.start + bits % (NUMBERS.end - NUMBERS.start)) as u32
        };
        if let Some(&holder) = self.taken.get(&candidate(0))
            && is_leaf(&self.get(node))
            && self.get(holder) == self.get(node)
        {
            return *self.numbers[node].insert(candidate(0));
        }
        let tries = self.tries.entry(hash).or_default();
        let number = loop {
            let number = candidate(*tries);
            *tries += 1;
            if self.taken.try_insert(number, node).is_ok() {
                break number;
            }
        };
        self.in_order.push((node, self.owner));
        *self.numbers[node].insert(number)
    }

    fn identity(&mut self, root: Metadata) -> Identity {
        let mut pending = vec![root];
        while let Some(&node) = pending.last() {
            match self.identities[node] {
                Identity::Unknown => {
                    self.identities[node] = Identity::Pending;
                    let contents = self.get(node);
                    let inner = self.telling_operands(&contents);
                    let inner = inner.filter_map(|operand| operand.1.as_node());
                    pending
                        .extend(inner.filter(|&node| self.identities[node] == Identity::Unknown));
                }
                Identity::Pending => {
                    let hash = self.hash_of(&self.get(node));
                    self.identities[node] = hash.map_or(Identity::Anonymous, Identity::Contents);
                }
                Identity::Anonymous | Identity::Contents(_) => _ = pending.pop(),
            }
        }
        self.identities[root]
    }

    /// The operands that go into a node's hash. Those that are left out list members, which lead
    /// back to the node, or functions, which come and go.
    fn telling_operands(
        &self,
        node: &MetadataNode,
    ) -> impl Iterator<Item = (Option<Name>, MetadataOperand)> {
        let module = self.module;
        let text = |name: Option<Name>| name.map_or("", |name| module.text(name));
        let mut labels = node.operands.iter().map(|operand| text(operand.0));
        let followed: Option<&[&str]> = match text(node.kind) {
            "DICompileUnit" => Some(&[]),
            "DISubprogram" => Some(&["scope", "file"]),
            "DICompositeType"
                if labels.any(|label| matches!(label, "name" | "line" | "identifier")) =>
            {
                Some(&["scope", "file"])
            }
            _ => None,
        };
        node.operands
            .iter()
            .copied()
            .filter(move |&(label, operand)| {
                let is_followed = followed.is_none_or(|labels| labels.contains(&text(label)));
                is_known(text(node.kind), text(label), self.version)
                    && (is_followed || operand.as_node().is_none())
            })
    }

    /// `None` for a node that only its handle tells apart, or that leads to one or to a cycle.
    fn hash_of(&self, node: &MetadataNode) -> Option<Fingerprint> {
        let module = self.module;
        if node.is_distinct && (node.kind.is_none() || node.operands.is_empty()) {
            return None;
        }
        let text = |name: Option<Name>| name.map_or("", |name| module.text(name));
        let start = Fingerprint::of(text(node.kind)).and([node.is_distinct.into()]);
        self.telling_operands(node)
            .try_fold(start, |hash, (label, operand)| {
                let hash = hash.and(text(label));
                Some(match operand {
                    MetadataOperand::Node(inner) => match self.identities[inner] {
                        Identity::Contents(inner) => hash.and(inner.bits().to_le_bytes()),
                        _ => return None,
                    },
                    MetadataOperand::String(word) | MetadataOperand::Literal(word) => {
                        hash.and(module.text(word))
                    }
                    MetadataOperand::Const(constant)
                        if module
                            .as_symbol(constant)
                            .is_none_or(|symbol| module.contains(symbol)) =>
                    {
                        module.fingerprint(hash, constant)
                    }
                    _ => hash,
                })
            })
    }
}

/// Whether `node` is no more than its contents, and refers to no other.
pub(crate) fn is_leaf(node: &MetadataNode) -> bool {
    let mut operands = node.operands.iter();
    !node.is_distinct && operands.all(|operand| operand.1.as_node().is_none())
}
