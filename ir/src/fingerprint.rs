//! Names and numbers that follow from contents, so that printed text changes only where they do.

use crate::{Const, ConstKind, Global, Linkage, Module};

/// A hash that is the same on every machine: FNV-1a, with the end of each piece marked.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// That of `bytes` alone.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::default().and(bytes)
    }

    /// That of what came so far, and then `bytes`.
    #[must_use]
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let hash = (bytes.as_ref().iter()).fold(self.0 ^ 0xcbf2_9ce4_8422_2325, step);
        Self(hash ^ hash >> 29)
    }

    /// Its bits.
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// `stem` with this as a suffix.
    pub fn name(self, stem: &str) -> String {
        format!("{stem}.{:08x}", self.0 as u32)
    }
}

#[doc(hidden)]
impl Module {
    /// Adds the value of `constant` to `hash`.
    pub fn fingerprint(&self, mut hash: Fingerprint, constant: Const) -> Fingerprint {
        let mut pending = vec![constant];
        while let Some(constant) = pending.pop() {
            hash = match self.const_kind(constant) {
                ConstKind::Int(bits) | ConstKind::Float(bits) => hash.and(bits.to_le_bytes()),
                ConstKind::Bytes(bytes) => hash.and(bytes),
                &ConstKind::Symbol(symbol) => hash.and(self.symbol_name(symbol)),
                _ => hash.and([]),
            };
            pending.extend(self.const_operands(constant));
        }
        hash
    }

    /// The module's one private, read-only copy of `value` whose name starts with `stem`.
    #[track_caller]
    pub fn shared_constant_data(&mut self, stem: &str, value: Const) -> Global {
        let ty = self.display_type(self.const_type(value)).to_string();
        let mut hash = self.fingerprint(Fingerprint::of(ty), value);
        loop {
            let name = hash.name(stem);
            let Some(symbol) = self.find_symbol(&name) else {
                return self.add_constant_data(&name, value);
            };
            if let Some(global) = symbol.as_global()
                && let variable = &self[global]
                && variable.initializer == Some(value)
                && variable.is_constant
                && variable.symbol.linkage == Linkage::Private
            {
                return global;
            }
            hash = hash.and([]);
        }
    }
}
