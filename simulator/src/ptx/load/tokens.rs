//! Splits PTX into words and punctuation.

use crate::{Fault, FaultKind};

pub(super) fn invalid(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::InvalidModule, message)
}

/// A cursor over the text. Dots are part of a word, so `ld.global.u32` and `%tid.x` are one each.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
    /// The next token; empty at the end.
    next: &'a str,
    next_line: u32,
    /// The line of the token taken last.
    pub(super) line: u32,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut tokens = Self {
            rest: text,
            next: "",
            next_line: 1,
            line: 1,
        };
        tokens.take();
        tokens
    }

    pub(super) fn peek(&self) -> &'a str {
        self.next
    }

    pub(super) fn take(&mut self) -> &'a str {
        self.line = self.next_line;
        self.skip_blanks();
        let bytes = self.rest.as_bytes();
        let in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte);
        let mut length = 0;
        loop {
            match bytes[length..] {
                [byte, ..] if in_word(byte) => length += 1,
                [b':', b':', ..] if length > 0 => length += 2,
                _ => break,
            }
        }
        if length == 0 {
            length = match self.rest.chars().next() {
                Some('"') => self.rest[1..]
                    .find('"')
                    .map_or(self.rest.len(), |end| end + 2),
                other => other.map_or(0, char::len_utf8),
            };
        }
        let token;
        (token, self.rest) = self.rest.split_at(length);
        std::mem::replace(&mut self.next, token)
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = match self.rest.as_bytes() {
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => self.rest.find("*/").map_or(self.rest.len(), |end| end + 2),
                _ => return,
            };
            self.next_line += self.rest[..length]
                .bytes()
                .filter(|&byte| byte == b'\n')
                .count() as u32;
            self.rest = &self.rest[length..];
        }
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.next == token;
        if found {
            self.take();
        }
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<(), Fault> {
        match self.take() {
            found if found == token => Ok(()),
            found => Err(invalid(format!("expected `{token}`, found `{found}`"))),
        }
    }

    /// Takes the next token and the rest of its line.
    pub(super) fn skip_line(&mut self) {
        let line = self.next_line;
        while self.next_line == line && !self.take().is_empty() {}
    }

    /// Takes tokens up to and including `end`.
    pub(super) fn skip_past(&mut self, end: &str) {
        while ![end, ""].contains(&self.take()) {}
    }

    pub(super) fn identifier(&mut self) -> Result<&'a str, Fault> {
        let word = self.take();
        let legal = match word.as_bytes() {
            [b'_' | b'$' | b'%', _, ..] => true,
            [first, ..] => first.is_ascii_alphabetic(),
            [] => false,
        };
        if legal && !word.contains('.') {
            Ok(word)
        } else {
            Err(invalid(format!("`{word}` is not a name")))
        }
    }

    pub(super) fn at_number(&self) -> bool {
        self.next
            .starts_with(|c: char| c.is_ascii_digit() || c == '-')
    }

    pub(super) fn integer(&mut self) -> Result<u64, Fault> {
        match self.number()? {
            Number::Integer(value) => Ok(value),
            _ => Err(invalid("expected an integer")),
        }
    }

    pub(super) fn number(&mut self) -> Result<Number, Fault> {
        let negative = self.eat("-");
        let word = self.take();
        let integer = |digits: &str, radix| {
            let value = u64::from_str_radix(digits.trim_end_matches('U'), radix).ok()?;
            Some(Number::Integer(if negative {
                value.wrapping_neg()
            } else {
                value
            }))
        };
        let double = |value: f64| Number::Double(if negative { -value } else { value });
        let number = match word.split_at_checked(2) {
            Some(("0f" | "0F", digits)) if digits.len() == 8 && !negative => {
                u32::from_str_radix(digits, 16).ok().map(Number::Single)
            }
            Some(("0d" | "0D", digits)) if digits.len() == 16 => u64::from_str_radix(digits, 16)
                .ok()
                .map(f64::from_bits)
                .map(double),
            Some(("0x" | "0X", digits)) => integer(digits, 16),
            Some(("0b" | "0B", digits)) => integer(digits, 2),
            _ if word.contains('.') => word.parse().ok().map(double),
            _ => integer(word, if word.starts_with('0') { 8 } else { 10 }),
        };
        number.ok_or_else(|| invalid(format!("`{word}` is not a number")))
    }

    /// An optional `+ n` or `- n`.
    pub(super) fn displacement(&mut self) -> Result<u64, Fault> {
        if self.eat("+") || self.next == "-" {
            self.integer()
        } else {
            Ok(0)
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(u64),
    Single(u32),
    Double(f64),
}

impl Number {
    /// The bits that it has as an operand of this width.
    pub(super) fn bits(self, width: u32) -> u64 {
        match self {
            Self::Integer(value) => value,
            Self::Single(bits) if width == 64 => f64::from(f32::from_bits(bits)).to_bits(),
            Self::Single(bits) => bits.into(),
            Self::Double(value) if width == 32 => (value as f32).to_bits().into(),
            Self::Double(value) => value.to_bits(),
        }
    }
}
