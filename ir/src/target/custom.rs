//! Platforms that ompir knows only by their triple and their data layout.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use crate::data_layout::DataLayout;
use crate::{Error, ErrorKind, Target};

/// The triple and the data layout of a [`Target::Custom`].
#[derive(Clone, Copy)]
pub struct CustomTarget(&'static Definition);

struct Definition {
    triple: &'static str,
    data_layout: &'static str,
    table: DataLayout,
}

impl CustomTarget {
    /// Each distinct pair is kept for as long as the process runs, so that a target can be `Copy`.
    pub(crate) fn new(triple: &str, data_layout: &str) -> Result<Self, Error> {
        static KNOWN: Mutex<BTreeMap<(String, String), CustomTarget>> = Mutex::new(BTreeMap::new());
        let table = DataLayout::parse(data_layout)?;
        let define = || {
            Self(Box::leak(Box::new(Definition {
                triple: triple.to_owned().leak(),
                data_layout: data_layout.to_owned().leak(),
                table,
            })))
        };
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (triple.to_owned(), data_layout.to_owned());
        Ok(*known.entry(key).or_insert_with(define))
    }

    pub(super) const fn triple(self) -> &'static str {
        self.0.triple
    }

    pub(super) const fn data_layout(self) -> &'static str {
        self.0.data_layout
    }

    pub(super) const fn layout_table(self) -> &'static DataLayout {
        &self.0.table
    }
}

impl PartialEq for CustomTarget {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for CustomTarget {}

impl Hash for CustomTarget {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.triple().hash(state);
    }
}

impl fmt::Debug for CustomTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}", self.triple(), self.data_layout())
    }
}

impl Target {
    /// The platform with this LLVM triple and data layout, as `clang --target=TRIPLE -S -emit-llvm`
    /// prints them.
    ///
    /// If [`Target::from_triple`] knows the triple, a module for the result is one for that
    /// platform, with a header that spells it in this way.
    ///
    /// ```
    /// use ompir::{Module, Target, Type};
    ///
    /// let target = Target::custom("powerpc-unknown-linux-gnu", "E-m:e-p:32:32-Fn32-i64:64-n32")?;
    /// let module = Module::new(target);
    /// assert_eq!(module.size_of(module.struct_type([Type::PTR, Type::I32])), 8);
    /// # Ok::<(), ompir::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If either is malformed, if the layout has a part that ompir cannot honour, or if it is not
    /// what ompir knows the triple to have.
    pub fn custom(triple: &str, data_layout: &str) -> Result<Self, Error> {
        let is_usual = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if triple.is_empty() || !triple.bytes().all(is_usual) {
            let message = format!("`{}` is not a triple", triple.escape_debug());
            return Err(Error::new(ErrorKind::Syntax, message));
        }
        let target = Self::Custom(CustomTarget::new(triple, data_layout)?);
        let layout = target.layout_table();
        match Self::from_triple(triple) {
            None => layout.check_is_honoured(Some(target))?,
            Some(known) => {
                if let Some([theirs, ours]) = layout.first_difference(known.layout_table()) {
                    let message =
                        format!("the data layout has `{theirs}`, but {triple} has `{ours}`");
                    return Err(Error::new(ErrorKind::Invalid, message));
                }
            }
        }
        Ok(target)
    }
}
