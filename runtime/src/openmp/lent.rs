//! References whose lifetimes follow from the nesting of regions.

use std::ops::Deref;
use std::ptr::NonNull;

/// A reference to something that outlives a region or a task, for use within that.
///
/// Generated code stands between the lender and the borrower, so the compiler cannot see the nesting.
pub(super) struct Lent<T>(NonNull<T>);

impl<T> Lent<T> {
    /// # Safety
    ///
    /// `value` must stay where it is for as long as any copy of the result is dereferenced.
    pub(super) unsafe fn new(value: &T) -> Self {
        Self(value.into())
    }

    /// # Safety
    ///
    /// As for [`Self::new`].
    pub(super) unsafe fn at(address: NonNull<T>) -> Self {
        Self(address)
    }

    pub(super) fn address(self) -> NonNull<T> {
        self.0
    }
}

impl<T> Deref for Lent<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: promised to `new`.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Lent<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Lent<T> {}

impl<T> PartialEq for Lent<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
