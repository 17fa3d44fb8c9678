//! Handles that index dense tables.

/// Makes the `u32` newtype `$name` a key of `cranelift_entity`'s tables. That crate's own macro
/// would put its traits, and so its version, into the documented API.
macro_rules! dense_handle {
    ($name:ident, $prefix:literal) => {
        impl $name {
            /// Its number. Handles are numbered from 0, so this can index a side table.
            #[inline]
            pub const fn as_u32(self) -> u32 {
                self.0
            }

            #[doc(hidden)]
            #[inline]
            pub const fn from_u32(number: u32) -> Self {
                Self(number)
            }
        }

        #[doc(hidden)]
        impl cranelift_entity::EntityRef for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(index < u32::MAX as usize);
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        #[doc(hidden)]
        impl cranelift_entity::packed_option::ReservedValue for $name {
            #[inline]
            fn reserved_value() -> Self {
                Self(u32::MAX)
            }

            #[inline]
            fn is_reserved_value(&self) -> bool {
                self.0 == u32::MAX
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}
pub(crate) use dense_handle;
