//! Modules that grow in one direction. Their values come from memory, so nothing folds away.

use std::fmt::Write;

/// One way for a module to be large.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// What grows.
    pub name: &'static str,
    /// The largest size that the benchmark tries.
    pub large: usize,
    /// The module of a size.
    pub text: fn(usize) -> String,
}

/// The shapes that must take near-linear time and memory.
pub const SHAPES: [Shape; 7] = [
    Shape {
        name: "functions",
        large: 20_000,
        text: functions,
    },
    Shape {
        name: "block",
        large: 1_000_000,
        text: block,
    },
    Shape {
        name: "chain",
        large: 50_000,
        text: chain,
    },
    Shape {
        name: "loops",
        large: 5_000,
        text: loops,
    },
    Shape {
        name: "switch",
        large: 50_000,
        text: switch,
    },
    Shape {
        name: "calls",
        large: 20_000,
        text: calls,
    },
    Shape {
        name: "initialiser",
        large: 1_000_000,
        text: initialiser,
    },
];

fn repeat(
    count: usize,
    mut line: impl FnMut(&mut String, usize, usize) -> std::fmt::Result,
) -> String {
    let mut text = String::new();
    (0..count).for_each(|index| line(&mut text, index, index + 1).expect("a string has room"));
    text
}

/// A kernel in which `%v0` differs between threads, and `%p` is the thread's own address.
fn kernel(name: &str, body: &str) -> String {
    format!(
        "define ptx_kernel void @{name}(ptr %base, i32 %n) {{\nentry:\n  %id = call i32 @ompir.gpu.thread.id.x()\n  \
         %p = getelementptr i32, ptr %base, i32 %id\n  %v0 = load i32, ptr %p\n{body}  ret void\n}}\n"
    )
}

fn functions(count: usize) -> String {
    repeat(count, |text, this, _| {
        text.write_str(&kernel(
            &format!("k{this}"),
            &format!("  %v = mul i32 %v0, {this}\n  store i32 %v, ptr %p\n"),
        ))
    })
}

fn block(instructions: usize) -> String {
    let steps = repeat(instructions / 5, |text, this, next| {
        writeln!(
            text,
            "  %a{this} = getelementptr i32, ptr %p, i32 %v{this}\n  %b{this} = load i32, ptr %a{this}"
        )?;
        writeln!(
            text,
            "  %c{this} = xor i32 %b{this}, {this}\n  %v{next} = mul i32 %c{this}, %v{this}\n  store i32 %v{next}, ptr %p"
        )
    });
    kernel("k", &steps)
}

fn chain(links: usize) -> String {
    let steps = repeat(links, |text, this, next| {
        writeln!(
            text,
            "  br label %test{this}\ntest{this}:\n  %c{this} = icmp ult i32 %v{this}, %n\n  br i1 %c{this}, label %then{this}, label %join{this}"
        )?;
        writeln!(
            text,
            "then{this}:\n  %w{this} = load volatile i32, ptr %p\n  br label %join{this}"
        )?;
        writeln!(
            text,
            "join{this}:\n  %v{next} = phi i32 [ %v{this}, %test{this} ], [ %w{this}, %then{this} ]"
        )
    });
    kernel("k", &format!("{steps}  store i32 %v{links}, ptr %p\n"))
}

/// No value lives across the loops, since that alone would take a register for each.
fn loops(depth: usize) -> String {
    let heads = repeat(depth, |text, this, _| {
        writeln!(
            text,
            "  br label %head{this}\nhead{this}:\n  store volatile i32 {this}, ptr %p"
        )
    });
    let latches = repeat(depth, |text, _, next| {
        let this = depth - next;
        writeln!(
            text,
            "  %w{this} = load volatile i32, ptr %base\n  %c{this} = icmp ult i32 %w{this}, %n"
        )?;
        writeln!(
            text,
            "  br i1 %c{this}, label %head{this}, label %exit{this}\nexit{this}:"
        )
    });
    kernel("k", &(heads + &latches))
}

fn switch(width: usize) -> String {
    let cases = repeat(width, |text, this, _| {
        writeln!(text, "    i32 {}, label %case{this}", 3 * this)
    });
    let blocks = repeat(width, |text, this, _| {
        writeln!(
            text,
            "case{this}:\n  %w{this} = xor i32 %n, {this}\n  store volatile i32 {this}, ptr %p\n  br label %join"
        )
    });
    let entries = repeat(width, |text, this, _| {
        write!(text, ", [ %w{this}, %case{this} ]")
    });
    kernel(
        "k",
        &format!(
            "  switch i32 %v0, label %join [\n{cases}  ]\n{blocks}join:\n  %v = phi i32 [ 0, %entry ]{entries}\n  store i32 %v, ptr %p\n"
        ),
    )
}

fn calls(depth: usize) -> String {
    let links = repeat(depth, |text, this, next| {
        writeln!(
            text,
            "define internal i32 @f{this}(ptr %p, i32 %v) {{\n  store volatile i32 %v, ptr %p\n  %w = mul i32 %v, %v"
        )?;
        writeln!(
            text,
            "  %r = call i32 @f{next}(ptr %p, i32 %w)\n  %s = xor i32 %r, {this}\n  ret i32 %s\n}}"
        )
    });
    let start = kernel(
        "k",
        "  %v = call i32 @f0(ptr %p, i32 %v0)\n  store i32 %v, ptr %p\n",
    );
    format!("{start}{links}define internal i32 @f{depth}(ptr %p, i32 %v) {{\n  ret i32 %v\n}}\n")
}

fn initialiser(len: usize) -> String {
    let elements = repeat(len - 1, |text, _, next| {
        write!(text, ", i32 {}", next.wrapping_mul(2_654_435_761) as i32)
    });
    let lookup = kernel(
        "k",
        "  %a = getelementptr i32, ptr @table, i32 %v0\n  %v = load i32, ptr %a\n  store i32 %v, ptr %p\n",
    );
    format!("@table = constant [{len} x i32] [i32 0{elements}]\n{lookup}")
}
