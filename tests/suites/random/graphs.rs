//! Large control-flow graphs give the right values on AMD, in code that grows as they do.
//!
//! Each thread walks the graph by a hash of its path so far, and stores the last hash.

use std::fmt::Write;

use fastrand::Rng;
use ompir_harness::offload::DeviceCode;
use ompir_harness::random::Variant;
use ompir_harness::{Llvm, Outcome, Tool, run_trials, trial};
use ompir_simulator::Launch;

const THREADS: u32 = 150;
const FACTOR: u32 = 0x2c1b_3c6d;
const SEED: u32 = 77;

/// How a block ends. Blocks are known by their index, and the walk starts at 0.
#[derive(Clone)]
enum End {
    Return,
    Jump(usize),
    /// To the first block once in `odds` times, and else to the second.
    Branch([usize; 2], u32),
    /// Likewise, by a hash that is the same for all threads that came the same way.
    SharedBranch([usize; 2], u32),
    Switch(Vec<usize>),
}

impl End {
    fn successors(&self) -> &[usize] {
        match self {
            Self::Return => &[],
            Self::Jump(next) => std::slice::from_ref(next),
            Self::Branch(next, _) | Self::SharedBranch(next, _) => next,
            Self::Switch(next) => next,
        }
    }
}

type Graph = Vec<End>;
type OfSize = fn(usize) -> Graph;

/// A loop of `count` checks, where check `i` may leave for block `count + 1 + i`, which ends with `exit(i)`.
/// Block `2 * count + 1` returns.
fn checks(count: usize, exit: impl Fn(usize) -> End) -> Graph {
    let check = |index| match index % 7 {
        3 => End::SharedBranch([count + 1 + index, index + 1], 8 * count as u32),
        _ => End::Branch([count + 1 + index, index + 1], 2 * count as u32),
    };
    let latch = End::Branch([2 * count + 1, 0], 4);
    let exits = (0..count).map(exit).chain([End::Return]);
    (0..count).map(check).chain([latch]).chain(exits).collect()
}

/// Loops within each other, where the header of loop `i` may also go to `side(i)`.
fn nest(depth: usize, side: impl Fn(usize) -> usize) -> Graph {
    let rarely = 2 * depth as u32;
    let heads = (0..depth).map(|level| End::Branch([side(level), level + 1], rarely));
    let latches = (0..depth).map(|out| End::Branch([depth - 1 - out, depth + out + 1], rarely));
    heads.chain(latches).chain([End::Return]).collect()
}

const GRAPHS: &[(&str, OfSize)] = &[
    ("exits to one block", |count| {
        let check = |index| End::Branch([count + 1, index + 1], 2 * count as u32);
        let rest = [End::Branch([count + 1, 0], 4), End::Return];
        (0..count).map(check).chain(rest).collect()
    }),
    ("exits to distinct blocks", |count| {
        checks(count, |_| End::Jump(2 * count + 1))
    }),
    ("exits that fall into each other", |count| {
        checks(count, |index| {
            End::Branch([2 * count + 1, count + 2 + index], 5)
        })
    }),
    ("exits that go on with the loop", |count| {
        checks(count, |index| {
            End::Branch([2 * count + 1, index % 2 * count], 3)
        })
    }),
    ("early returns", |count| {
        let check = |index| End::Branch([count + 1 + index, index + 1], count as u32);
        let mut graph: Graph = (0..count).map(check).collect();
        graph.resize(2 * count + 1, End::Return);
        graph
    }),
    ("a switch that falls through, in a loop", |count| {
        let cases = (1..=count).map(|case| End::Branch([count + 1, case + 1], 3));
        let rest = [End::Branch([count + 2, 0], 3), End::Return];
        let switch = End::Switch((1..=count).collect());
        [switch].into_iter().chain(cases).chain(rest).collect()
    }),
    ("exits from nested loops", |depth| {
        let mut graph = nest(depth, |level| 2 * depth + 1 + level);
        graph.resize(3 * depth + 1, End::Jump(2 * depth));
        graph
    }),
    ("nested loops that continue outer ones", |depth| {
        nest(depth, |level| 2 * depth - 1 - level / 2)
    }),
    ("nested irreducible loops", |depth| {
        let heads = (0..depth).map(|level| End::Branch([2 * depth - level, level + 1], 4));
        let sides = (0..depth).map(|out| End::Branch([depth - out, depth + out + 2], 5));
        let innermost = End::Jump(depth + 1);
        heads
            .chain([innermost])
            .chain(sides)
            .chain([End::Return])
            .collect()
    }),
    ("a random graph", |count| {
        let mut rng = Rng::with_seed(count as u64);
        let end = |index| match rng.u8(..4) {
            0 => End::SharedBranch([rng.usize(..count), index + 1], 5),
            _ => End::Branch([rng.usize(..=count), index + 1], 5),
        };
        (0..count).map(end).chain([End::Return]).collect()
    }),
];

fn mix(hash: u32, term: u32) -> u32 {
    let product = hash.wrapping_add(term).wrapping_mul(FACTOR);
    product ^ product >> 15
}

fn walk(graph: &Graph, thread: u32) -> u32 {
    let (mut at, mut own, mut shared, mut flag) = (0, thread, SEED, false);
    loop {
        shared = mix(shared, at as u32 + 1);
        own = mix(own, if flag { shared } else { at as u32 });
        flag = own % 3 == 1;
        at = match &graph[at] {
            End::Return => return own,
            End::Jump(next) => *next,
            End::Branch(next, odds) => next[usize::from(own > u32::MAX / odds)],
            End::SharedBranch(next, odds) => next[usize::from(shared > u32::MAX / odds)],
            End::Switch(next) => next[own as usize % next.len()],
        };
    }
}

fn kernel(graph: &Graph) -> Result<String, std::fmt::Error> {
    let mut sources = vec![Vec::new(); graph.len()];
    sources[0].push("entry".to_owned());
    for (from, end) in graph.iter().enumerate() {
        for &to in end.successors() {
            sources[to].push(format!("b{from}"));
        }
    }
    let mut text = "define amdgpu_kernel void @k(ptr %out, i32 %shared.entry) {
entry:
  %own.entry = call i32 @ompir.gpu.thread.id.x()
  %flag.entry = icmp slt i32 %own.entry, 0
  %place = getelementptr i32, ptr %out, i32 %own.entry
  br label %b0
"
    .to_owned();
    for (at, end) in graph.iter().enumerate() {
        writeln!(text, "b{at}:")?;
        for (name, ty) in [("own", "i32"), ("shared", "i32"), ("flag", "i1")] {
            let entry = |from| format!("[ %{name}.{from}, %{from} ]");
            let entries: Vec<String> = sources[at].iter().map(entry).collect();
            writeln!(text, "  %{name}.in{at} = phi {ty} {}", entries.join(", "))?;
        }
        let mix = |name: &str, term: String| {
            format!(
                "  %{name}.sum{at} = add i32 %{name}.in{at}, {term}
  %{name}.product{at} = mul i32 %{name}.sum{at}, {FACTOR}
  %{name}.high{at} = lshr i32 %{name}.product{at}, 15
  %{name}.b{at} = xor i32 %{name}.product{at}, %{name}.high{at}"
            )
        };
        writeln!(
            text,
            "{}
  %term{at} = select i1 %flag.in{at}, i32 %shared.b{at}, i32 {at}
{}
  store volatile i32 %own.b{at}, ptr %place
  %third{at} = urem i32 %own.b{at}, 3
  %flag.b{at} = icmp eq i32 %third{at}, 1",
            mix("shared", (at + 1).to_string()),
            mix("own", format!("%term{at}")),
        )?;
        let branch = |name, [rare, usual]: [usize; 2], odds| {
            format!(
                "  %usual{at} = icmp ugt i32 %{name}.b{at}, {}
  br i1 %usual{at}, label %b{usual}, label %b{rare}\n",
                u32::MAX / odds
            )
        };
        text += &match *end {
            End::Return => "  ret void\n".to_owned(),
            End::Jump(next) => format!("  br label %b{next}\n"),
            End::Branch(next, odds) => branch("own", next, odds),
            End::SharedBranch(next, odds) => branch("shared", next, odds),
            End::Switch(ref next) => {
                let case = |case| format!(" i32 {case}, label %b{}", next[case]);
                format!(
                    "  %case{at} = urem i32 %own.b{at}, {}
  switch i32 %case{at}, label %b{} [{} ]\n",
                    next.len(),
                    next[0],
                    (1..next.len()).map(case).collect::<String>()
                )
            }
        };
    }
    Ok(text + "}\n")
}

/// Checks the values, and gives the number of lines of assembly.
fn run(graph: &Graph, variant: &Variant) -> Outcome<usize> {
    let assembly = variant.compile(&kernel(graph)?)?;
    let mut device = DeviceCode::assemble(variant.arch(), &assembly)?.load()?;
    let out = device.upload(&[0_u32; THREADS as usize]);
    device.launch("k", &Launch::new(1, THREADS).argument(out).argument(SEED))?;
    let expected: Vec<u32> = (0..THREADS).map(|thread| walk(graph, thread)).collect();
    assert_eq!(device.download::<u32>(out, expected.len())?, expected);
    Ok(assembly.lines().count())
}

fn grows_in_step(graph: OfSize, variant: &str) -> Outcome {
    let variant = variant.parse()?;
    let [small, large] = [25, 100].map(|size| run(&graph(size), &variant));
    let (small, large) = (small?, large?);
    // Quadratic code would grow 16 times. Far branches and longer codes of masks add a little.
    assert!(large < 7 * small, "{small} lines became {large}");
    Ok(())
}

fn main() {
    let tools = [Tool::LlvmMc, Tool::Lld, Tool::LlvmObjdump].map(|tool| tool(Llvm::V22));
    let variants = [
        ["gfx942:O2", "gfx1100:O0"],
        ["gfx90a:O0", "gfx1201:O2"],
        ["gfx942:O0", "gfx90a:O2:tiny-registers"],
    ];
    let mut trials = Vec::new();
    for (&(name, graph), variants) in GRAPHS.iter().zip(variants.into_iter().cycle()) {
        trials.extend(variants.map(|variant| {
            let test = move || grows_in_step(graph, variant);
            trial(format!("{name}: {variant}"), &tools, test)
        }));
    }
    run_trials(trials)
}
