//! The arithmetic of x86's `long double`, which Cranelift has no registers for.

use std::arch::asm;

/// The encoding, as compiled code passes an `i80`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Extended {
    significand: u64,
    sign_and_exponent: u16,
}

const ZERO: Extended = Extended {
    significand: 0,
    sign_and_exponent: 0,
};

const SIGN: u16 = 1 << 15;

/// The exponent's field for a significand that is read as an integer.
const UNIT_EXPONENT: u16 = 16383 + 63;

/// Runs `instructions` on the addresses of `places`. They leave the x87's stack empty.
macro_rules! x87 {
    ($($instruction:literal),*; $($place:expr),*) => {
        // SAFETY: each place has the size that its instruction names, and the x87's registers are
        // declared as overwritten.
        unsafe {
            asm!(
                $($instruction,)* $(in(reg) $place,)*
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            )
        }
    };
}

macro_rules! operations {
    ($($name:ident = $instruction:literal,)*) => {$(
        pub(crate) extern "C" fn $name(mut left: Extended, right: Extended) -> Extended {
            x87!("fld tbyte ptr [{0}]", "fld tbyte ptr [{1}]", $instruction, "fstp tbyte ptr [{0}]"; &raw mut left, &raw const right);
            left
        }
    )*};
}

operations! {
    add = "faddp st(1), st",
    subtract = "fsubp st(1), st",
    multiply = "fmulp st(1), st",
    divide = "fdivp st(1), st",
}

/// The bit that a `FloatPredicate` has for the outcome.
pub(crate) extern "C" fn compare(left: Extended, right: Extended) -> u32 {
    let mut status = 0_u16;
    x87!("fld tbyte ptr [{1}]", "fld tbyte ptr [{0}]", "fucompp", "fnstsw word ptr [{2}]"; &raw const left, &raw const right, &raw mut status);
    // The condition codes C3, C2 and C0.
    match status & 0x4500 {
        0x4000 => 0b1,
        0 => 0b10,
        0x0100 => 0b100,
        _ => 0b1000,
    }
}

pub(crate) extern "C" fn from_double(value: f64) -> Extended {
    let mut result = ZERO;
    x87!("fld qword ptr [{0}]", "fstp tbyte ptr [{1}]"; &raw const value, &raw mut result);
    result
}

pub(crate) extern "C" fn to_double(value: Extended) -> f64 {
    let mut result = 0.0_f64;
    x87!("fld tbyte ptr [{0}]", "fstp qword ptr [{1}]"; &raw const value, &raw mut result);
    result
}

pub(crate) extern "C" fn to_float(value: Extended) -> f32 {
    let mut result = 0.0_f32;
    x87!("fld tbyte ptr [{0}]", "fstp dword ptr [{1}]"; &raw const value, &raw mut result);
    result
}

pub(crate) extern "C" fn from_unsigned(value: u64) -> Extended {
    let zeros = value.leading_zeros();
    Extended {
        significand: value.unbounded_shl(zeros),
        sign_and_exponent: if value == 0 {
            0
        } else {
            UNIT_EXPONENT - zeros as u16
        },
    }
}

pub(crate) extern "C" fn from_signed(value: i64) -> Extended {
    let mut result = from_unsigned(value.unsigned_abs());
    result.sign_and_exponent |= if value < 0 { SIGN } else { 0 };
    result
}

/// The whole part, for a value that a signed or an unsigned integer of 64 bits can hold.
pub(crate) extern "C" fn to_integer(value: Extended) -> u64 {
    let fraction_bits = UNIT_EXPONENT.saturating_sub(value.sign_and_exponent & (SIGN - 1));
    let magnitude = value.significand.unbounded_shr(fraction_bits.into());
    if value.sign_and_exponent & SIGN == 0 {
        magnitude
    } else {
        magnitude.wrapping_neg()
    }
}
