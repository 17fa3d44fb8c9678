//! The way to a foreign variadic function on x86-64 Linux.
//!
//! Such a function reads from `%al` how many vector registers hold arguments, and Cranelift cannot
//! set that. So the caller passes the function as one more stack argument to a thunk, which can.

#[derive(Clone, Copy)]
pub(crate) struct Thunk {
    pub(crate) vector_registers: u32,
    /// How many words of stack arguments come before the function.
    pub(crate) words: u32,
}

impl Thunk {
    pub(crate) fn index(self) -> u32 {
        self.words << 4 | self.vector_registers
    }

    pub(crate) fn from_index(index: u32) -> Self {
        Self {
            vector_registers: index & 15,
            words: index >> 4,
        }
    }

    pub(crate) fn machine_code(self) -> Vec<u8> {
        const MOVE_TO_EAX: &[u8] = &[0xb8];
        const JUMP_THROUGH_RSP: &[u8] = &[0xff, 0xa4, 0x24];
        // The return address lies below the arguments.
        let offset = 8 * (self.words + 1);
        [
            MOVE_TO_EAX,
            &self.vector_registers.to_le_bytes(),
            JUMP_THROUGH_RSP,
            &offset.to_le_bytes(),
        ]
        .concat()
    }
}
