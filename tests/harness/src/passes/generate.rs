//! Small random programs that are dense in what the optimiser looks for: repeated operands,
//! boundary constants, every flag, punned stack slots, counted loops and short branches.
//!
//! They need not be defined for every input, since the interpreter tells when they are not.

use std::fmt::Write;

use fastrand::Rng;

const WIDTHS: [u32; 6] = [1, 8, 8, 32, 32, 64];
const LAYOUTS: [&str; 5] = [
    "",
    "target triple = \"i686-pc-linux-gnu\"\n",
    "target datalayout = \"E-i64:64\"\n",
    "target datalayout = \"E-p:32:32\"\n",
    "target datalayout = \"E-p:16:16\"\n",
];
const VARIABLES: [u32; 5] = [1, 8, 32, 32, 64];

/// A module whose `i64 @f(ptr, i8, i32, i32, i64)` may use 128 bytes through the pointer.
pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let is_large = rng.bool();
    let header = if rng.bool() {
        "target triple = \"nvptx64-nvidia-cuda\"\n"
    } else {
        LAYOUTS[seed as usize % LAYOUTS.len()]
    };
    let mut writer = Writer {
        rng,
        text: header.to_owned(),
        values: Vec::new(),
        names: 0,
        loops: Vec::new(),
        has_callee: false,
    };
    if is_large {
        writer.function("internal i64 @g", 3);
        writer.has_callee = true;
    }
    let statements = writer.rng.u32(if is_large { 3..10 } else { 0..3 });
    writer.function("i64 @f", statements);
    writer.text
}

struct Writer {
    rng: Rng,
    text: String,
    /// The values that dominate the current point, with their widths.
    values: Vec<(String, u32)>,
    names: u32,
    /// Where `break` and `continue` go.
    loops: Vec<[String; 2]>,
    has_callee: bool,
}

macro_rules! line {
    ($writer:expr, $($arguments:tt)*) => {{
        let line = format!($($arguments)*);
        writeln!($writer.text, "{line}").expect("a string grows");
    }};
}

impl Writer {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn define(&mut self, expression: String) -> String {
        let name = self.name();
        line!(self, "  %{name} = {expression}");
        format!("%{name}")
    }

    fn remember(&mut self, bits: u32, expression: String) -> String {
        let name = self.define(expression);
        self.values.push((name.clone(), bits));
        name
    }

    fn function(&mut self, head: &str, statements: u32) {
        line!(
            self,
            "define {head}(ptr %buffer, i8 %a, i32 noundef %b, i32 %c, i64 %d) {{"
        );
        self.values = [("%a", 8), ("%b", 32), ("%c", 32), ("%d", 64)]
            .map(|(name, bits)| (name.to_owned(), bits))
            .into();
        let words = self.pick(&[12, 32]);
        line!(self, "  %array = alloca [{words} x i32], align 8");
        line!(
            self,
            "  call void @llvm.memset.p0.i64(ptr %array, i8 %a, i64 {}, i1 false)",
            4 * words
        );
        for (index, bits) in VARIABLES.into_iter().enumerate() {
            let first = self.operand(bits, 0);
            line!(
                self,
                "  %v{index} = alloca i{bits}\n  store i{bits} {first}, ptr %v{index}"
            );
        }
        self.statements(statements, 2);
        let bits = self.pick(&WIDTHS);
        let value = self.expression(bits, 3);
        let mut result = if bits == 64 {
            value
        } else {
            self.define(format!("zext i{bits} {value} to i64"))
        };
        for (index, bits) in VARIABLES.into_iter().enumerate().filter(|_| statements > 0) {
            let value = self.define(format!("load i{bits}, ptr %v{index}"));
            let value = if bits == 64 {
                value
            } else {
                self.define(format!("sext i{bits} {value} to i64"))
            };
            let scaled = self.define(format!("mul i64 {result}, 31"));
            result = self.define(format!("xor i64 {scaled}, {value}"));
        }
        line!(self, "  ret i64 {result}\n}}");
    }

    fn constant(&mut self, bits: u32) -> String {
        let top = 1_i128 << (bits - 1);
        let power = 1 << self.rng.u32(..bits);
        let near = self.pick(&[0, 0, 0, 0, 2, 4, power, -power, top]);
        let number = near + self.pick(&[0, 0, 1, -1]);
        ((number + top).rem_euclid(2 * top) - top).to_string()
    }

    fn operand(&mut self, bits: u32, depth: u32) -> String {
        let recent: Vec<String> = self
            .values
            .iter()
            .rev()
            .filter(|value| value.1 == bits)
            .take(4)
            .map(|value| value.0.clone())
            .collect();
        match self.rng.u32(..10) {
            0..5 if depth > 0 => self.expression(bits, depth - 1),
            0..9 if !recent.is_empty() => self.pick(&recent),
            _ => self.constant(bits),
        }
    }

    fn right_operand(&mut self, bits: u32, depth: u32) -> String {
        if self.rng.bool() {
            self.constant(bits)
        } else {
            self.operand(bits, depth)
        }
    }

    fn comparison(&mut self, depth: u32) -> (String, [String; 2], u32) {
        let bits = self.pick(&WIDTHS);
        let predicate = self.pick(&[
            "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
        ]);
        let (left, right) = (self.operand(bits, depth), self.right_operand(bits, depth));
        (
            self.remember(1, format!("icmp {predicate} i{bits} {left}, {right}")),
            [left, right],
            bits,
        )
    }

    fn expression(&mut self, bits: u32, depth: u32) -> String {
        let expression = match self.rng.u32(..20) {
            0..12 if bits == 1 => return self.comparison(depth).0,
            0..10 => {
                let op = self.pick(&[
                    "add", "add", "add", "sub", "sub", "mul", "shl", "lshr", "ashr", "and", "or",
                    "xor", "udiv", "sdiv", "urem", "srem",
                ]);
                let flags = self.pick(match op {
                    "add" | "sub" | "mul" | "shl" => &["", "", "nsw", "nsw", "nuw", "nuw nsw"][..],
                    "lshr" | "ashr" | "udiv" | "sdiv" => &["", "", "", "exact"],
                    "or" => &["", "", "", "disjoint"],
                    _ => &[""],
                });
                let left = self.operand(bits, depth);
                let is_small = op.contains("sh") && self.rng.u32(..8) > 0;
                let right = if is_small {
                    self.pick(&[1, 1, 2, 3, bits / 2, bits - 1]).to_string()
                } else {
                    self.right_operand(bits, depth)
                };
                format!("{op} {flags} i{bits} {left}, {right}")
            }
            10..14 => {
                let from = self.pick(&WIDTHS);
                let op = match from.cmp(&bits) {
                    std::cmp::Ordering::Less => {
                        self.pick(&["zext", "zext", "sext", "sext", "zext nneg"])
                    }
                    std::cmp::Ordering::Greater => {
                        self.pick(&["trunc", "trunc", "trunc", "trunc", "trunc nuw", "trunc nsw"])
                    }
                    std::cmp::Ordering::Equal => return self.logic(bits, depth),
                };
                format!("{op} i{from} {} to i{bits}", self.operand(from, depth))
            }
            14..17 => {
                let (condition, compared, width) = self.comparison(depth.saturating_sub(1));
                let [first, second] = [(); 2].map(|()| {
                    if width == bits && self.rng.u32(..3) > 0 {
                        self.pick(&compared)
                    } else {
                        self.right_operand(bits, depth)
                    }
                });
                format!("select i1 {condition}, i{bits} {first}, i{bits} {second}")
            }
            17 if bits > 1 => {
                let (left, right) = (self.operand(bits, depth), self.right_operand(bits, depth));
                match self.pick(&["smin", "smax", "umin", "umax", "abs"]) {
                    "abs" => format!(
                        "call i{bits} @llvm.abs.i{bits}(i{bits} {left}, i1 {})",
                        self.rng.bool()
                    ),
                    name => format!(
                        "call i{bits} @llvm.{name}.i{bits}(i{bits} {left}, i{bits} {right})"
                    ),
                }
            }
            18 if bits > 1 => format!("load i{bits}, ptr {}, align 1", self.address()),
            _ => format!("load i{bits}, ptr {}", self.variable(bits)),
        };
        self.remember(bits, expression)
    }

    fn logic(&mut self, bits: u32, depth: u32) -> String {
        let (op, left, right) = (
            self.pick(&["and", "or", "xor"]),
            self.operand(bits, depth),
            self.right_operand(bits, depth),
        );
        self.remember(bits, format!("{op} i{bits} {left}, {right}"))
    }

    fn variable(&mut self, bits: u32) -> String {
        let fitting: Vec<usize> = (0..VARIABLES.len())
            .filter(|&index| VARIABLES[index] == bits)
            .collect();
        format!("%v{}", self.pick(&fitting))
    }

    fn address(&mut self) -> String {
        let (base, flags) = (
            self.pick(&["%array", "%buffer"]),
            self.pick(&["", "inbounds"]),
        );
        if self.rng.u32(..3) > 0 && self.loops.is_empty() || self.rng.u32(..4) == 0 {
            let offset = self.pick(&[0, 0, 1, 4, 4, 6, 8, 16]);
            return self.define(format!(
                "getelementptr {flags} i8, ptr {base}, i64 {offset}"
            ));
        }
        let counters: Vec<String> = self
            .values
            .iter()
            .map(|value| value.0.clone())
            .filter(|name| name.starts_with("%i"))
            .collect();
        let mut index = if counters.is_empty() {
            self.define("and i32 %b, 3".to_owned())
        } else {
            self.pick(&counters)
        };
        for _ in 0..self.rng.u32(..3) {
            let (op, other) = (
                self.pick(&[
                    "add nsw", "add nsw", "add nuw", "add", "mul nsw", "shl nsw", "sub nsw",
                ]),
                self.pick(&["1", "2", "3", "-1", "%b"]),
            );
            index = self.define(format!("{op} i32 {index}, {other}"));
        }
        let extension = self.pick(&["sext", "sext", "zext"]);
        let (wide, offset) = (
            self.define(format!("{extension} i32 {index} to i64")),
            self.pick(&[0, 16]),
        );
        let base = self.define(format!(
            "getelementptr {flags} i8, ptr {base}, i64 {offset}"
        ));
        match self.rng.u32(..3) {
            0 => self.define(format!(
                "getelementptr {flags} [3 x i16], ptr {base}, i64 {wide}, i32 1"
            )),
            1 => self.define(format!(
                "getelementptr {flags} [3 x i16], ptr {base}, i64 1, i32 {index}"
            )),
            _ => self.define(format!("getelementptr {flags} i32, ptr {base}, i64 {wide}")),
        }
    }

    fn statements(&mut self, count: u32, depth: u32) {
        (0..count).for_each(|_| self.statement(depth));
    }

    /// A few statements in the block `label`, which then goes to `next`.
    fn arm(&mut self, label: &str, next: &str, depth: u32) {
        let (scope, count) = (self.values.len(), self.rng.u32(..3));
        line!(self, "{label}:");
        self.statements(count, depth - 1);
        line!(self, "  br label %{next}");
        self.values.truncate(scope);
    }

    fn statement(&mut self, depth: u32) {
        let [first, second, join] = [(); 3].map(|()| self.name());
        match self.rng.u32(..16) {
            0..3 if depth > 0 => {
                let condition = self.expression(1, 1);
                line!(self, "  br i1 {condition}, label %{first}, label %{second}");
                [first, second]
                    .iter()
                    .for_each(|label| self.arm(label, &join, depth));
                line!(self, "{join}:");
            }
            3 if depth > 0 => {
                let value = self.operand(8, 1);
                line!(
                    self,
                    "  switch i8 {value}, label %{join} [i8 0, label %{first} i8 1, label %{second} i8 -1, label %{first}]"
                );
                let after_first = self.pick(&[&second, &join]).clone();
                self.arm(&first, &after_first, depth);
                self.arm(&second, &join, depth);
                line!(self, "{join}:");
            }
            4..7 if depth > 0 => self.counted_loop(depth),
            7 if !self.loops.is_empty() => {
                let (condition, targets) = (self.expression(1, 1), self.loops.concat());
                let target = self.pick(&targets);
                line!(
                    self,
                    "  br i1 {condition}, label %{target}, label %{join}\n{join}:"
                );
            }
            8 => {
                let (to, from, len) =
                    (self.address(), self.address(), self.pick(&[1, 4, 6, 8, 16]));
                line!(
                    self,
                    "  call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {from}, i64 {len}, i1 false)"
                );
            }
            9 if self.has_callee => {
                let [a, b, c, d] = [8, 32, 32, 64].map(|bits| self.right_operand(bits, 0));
                let buffer = self.pick(&["%array", "%buffer"]);
                // A `noundef` argument must not be poison.
                let b = if b.starts_with('%') {
                    "%b".to_owned()
                } else {
                    b
                };
                self.remember(
                    64,
                    format!("call i64 @g(ptr {buffer}, i8 {a}, i32 {b}, i32 {c}, i64 {d})"),
                );
            }
            10..12 => {
                let bits = self.pick(&WIDTHS[1..]);
                let (value, address) = (self.operand(bits, 1), self.address());
                line!(self, "  store i{bits} {value}, ptr {address}, align 1");
            }
            _ => {
                let bits = self.pick(&WIDTHS);
                let (value, variable) = (self.right_operand(bits, 2), self.variable(bits));
                line!(self, "  store i{bits} {value}, ptr {variable}");
            }
        }
    }

    fn counted_loop(&mut self, depth: u32) {
        let [entry, header, inside, latch, exit, counter] = [(); 6].map(|()| self.name());
        let (low, high) = (
            self.pick(&["0", "0", "1", "%b"]),
            self.pick(&["1", "3", "4", "9", "%b", "%c"]),
        );
        let (start, test, end, step) = match self.rng.u32(..4) {
            0 => (high, self.pick(&["sgt", "sge", "ugt"]), low, -1),
            _ => (
                low,
                self.pick(&["slt", "slt", "sle", "ult", "ne"]),
                high,
                self.pick(&[1, 1, 2]),
            ),
        };
        // A second limit keeps most inputs within the interpreter's budget.
        let end = if end.starts_with('%') {
            self.define(format!("srem i32 {end}, 11"))
        } else {
            end.to_owned()
        };
        let start = if start.starts_with('%') {
            self.define(format!("and i32 {start}, 7"))
        } else {
            start.to_owned()
        };
        let step = if test == "ne" { 1 } else { step };
        line!(
            self,
            "  br label %{entry}\n{entry}:\n  br label %{header}\n{header}:"
        );
        line!(
            self,
            "  %i{counter} = phi i32 [{start}, %{entry}], [%next{counter}, %{latch}]"
        );
        let scope = self.values.len();
        self.values.push((format!("%i{counter}"), 32));
        let end = if test == "ne" { "9".to_owned() } else { end };
        let condition = self.define(format!("icmp {test} i32 %i{counter}, {end}"));
        line!(self, "  br i1 {condition}, label %{inside}, label %{exit}");
        self.loops.push([exit.clone(), latch.clone()]);
        self.arm(&inside, &latch, depth);
        self.loops.pop();
        let flags = self.pick(&["nsw", "nsw", ""]);
        line!(
            self,
            "{latch}:\n  %next{counter} = add {flags} i32 %i{counter}, {step}\n  br label %{header}\n{exit}:"
        );
        self.values.truncate(scope + 1);
    }
}
