//! `vprintf`: C's conversions, with the arguments in a buffer at their natural alignment.

use crate::{Fault, Word};

use super::execute::Executor;
use super::illegal;
use crate::ptx::instruction::{Class, Type};

struct Arguments {
    next: u64,
    count: u64,
}

impl Arguments {
    fn take(&mut self, executor: &mut Executor, size: usize) -> Result<u64, Fault> {
        let address = self.next.next_multiple_of(size as u64);
        (self.next, self.count) = (address + size as u64, self.count + 1);
        executor.fetch(address, size)
    }
}

struct Conversion<'a> {
    flags: &'a [u8],
    width: i64,
    precision: Option<usize>,
    bits: u32,
    letter: u8,
}

/// Gives the text and the number of arguments that it used.
pub(super) fn format(
    executor: &mut Executor,
    format: u64,
    values: u64,
) -> Result<(Vec<u8>, u64), Fault> {
    let format = executor.string(format)?;
    let (mut rest, mut text) = (&format[..], Vec::new());
    let mut arguments = Arguments {
        next: values,
        count: 0,
    };
    loop {
        text.extend(take_while(&mut rest, |byte| byte != b'%'));
        if rest.split_off_first().is_none() {
            return Ok((text, arguments.count));
        }
        let conversion = Conversion::parse(&mut rest, || Ok(arguments.take(executor, 4)? as i32))?;
        let (prefix, body) = match conversion.letter {
            b'%' => ("", b"%".to_vec()),
            b'c' => ("", vec![arguments.take(executor, 4)? as u8]),
            b's' => {
                let address = arguments.take(executor, 8)?;
                let mut string = executor.string(address)?;
                string.truncate(conversion.precision.unwrap_or(usize::MAX));
                ("", string)
            }
            b'p' => ("0x", format!("{:x}", arguments.take(executor, 8)?).into()),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                conversion.integer(arguments.take(executor, conversion.bits.max(32) as usize / 8)?)
            }
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' => {
                conversion.float(f64::from_bits(arguments.take(executor, 8)?))
            }
            letter => {
                return Err(illegal(format!(
                    "the simulator's printf has no `%{}`",
                    letter.escape_ascii()
                )));
            }
        };
        conversion.pad(prefix.as_bytes(), &body, &mut text);
    }
}

fn take_while<'a>(rest: &mut &'a [u8], test: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| test(byte)).count());
    taken
}

impl<'a> Conversion<'a> {
    fn parse(
        rest: &mut &'a [u8],
        mut star: impl FnMut() -> Result<i32, Fault>,
    ) -> Result<Self, Fault> {
        let mut number =
            |rest: &mut &[u8]| match take_while(rest, |byte| byte == b'*' || byte.is_ascii_digit())
            {
                b"*" => star().map(i64::from),
                digits => Ok(String::from_utf8_lossy(digits).parse().unwrap_or(0)),
            };
        let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
        let width = number(rest)?;
        let has_precision = !take_while(rest, |byte| byte == b'.').is_empty();
        let precision = if has_precision {
            number(rest)?.try_into().ok()
        } else {
            None
        };
        let bits = match take_while(rest, |byte| b"hlzjt".contains(&byte)) {
            b"hh" => 8,
            b"h" => 16,
            b"" => 32,
            _ => 64,
        };
        Ok(Self {
            flags,
            width,
            precision,
            bits,
            letter: rest.split_off_first().copied().unwrap_or(0),
        })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has(b'+'), self.has(b' ')) {
            (true, _, _) => "-",
            (_, true, _) => "+",
            (_, _, true) => " ",
            _ => "",
        }
    }

    fn integer(&self, bits: u64) -> (&'static str, Vec<u8>) {
        let class = if b"di".contains(&self.letter) {
            Class::Signed
        } else {
            Class::Unsigned
        };
        let ty = Type {
            class,
            bits: self.bits,
        };
        let number = ty.number(ty.extend(Word::defined(bits)).bits);
        let (magnitude, digits) = (number.unsigned_abs(), self.precision.unwrap_or(1));
        let marked = |prefix| {
            if self.has(b'#') && number != 0 {
                prefix
            } else {
                ""
            }
        };
        let (prefix, body) = match self.letter {
            b'u' => ("", format!("{magnitude:0digits$}")),
            b'o' => (marked("0"), format!("{magnitude:0digits$o}")),
            b'x' => (marked("0x"), format!("{magnitude:0digits$x}")),
            b'X' => (marked("0X"), format!("{magnitude:0digits$X}")),
            _ => (self.sign(number < 0), format!("{magnitude:0digits$}")),
        };
        (prefix, body.into())
    }

    fn float(&self, value: f64) -> (&'static str, Vec<u8>) {
        let (magnitude, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').expect("`{:e}` prints an exponent");
            (
                digits.to_owned(),
                exponent.parse::<i64>().expect("the exponent is a number"),
            )
        };
        let trim = |digits: String| match digits.contains('.') && !self.has(b'#') {
            true => digits
                .trim_end_matches('0')
                .trim_end_matches('.')
                .to_owned(),
            false => digits,
        };
        let body = match self.letter.to_ascii_lowercase() {
            _ if value.is_nan() => "nan".into(),
            _ if value.is_infinite() => "inf".into(),
            b'f' => format!("{magnitude:.precision$}"),
            b'e' => {
                let (digits, exponent) = scientific(precision);
                format!("{digits}e{exponent:+03}")
            }
            _ => {
                let decimals = precision.max(1) as i64 - 1;
                match scientific(decimals as usize) {
                    (_, exponent) if (-4..=decimals).contains(&exponent) => {
                        trim(format!("{magnitude:.*}", (decimals - exponent) as usize))
                    }
                    (digits, exponent) => format!("{}e{exponent:+03}", trim(digits)),
                }
            }
        };
        let body = if self.letter.is_ascii_uppercase() {
            body.to_ascii_uppercase()
        } else {
            body
        };
        (self.sign(value.is_sign_negative()), body.into())
    }

    fn pad(&self, prefix: &[u8], body: &[u8], text: &mut Vec<u8>) {
        let room = (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len());
        let (spaces, zeros) = (vec![b' '; room], vec![b'0'; room]);
        let parts = match (self.has(b'-') || self.width < 0, self.has(b'0')) {
            (true, _) => [prefix, body, &spaces],
            (false, true) => [prefix, &zeros, body],
            (false, false) => [&spaces, prefix, body],
        };
        text.extend(parts.concat());
    }
}
