//! What a builder describes, gdb prints: as built, after linking, after the optimiser, and in regions.

use ompir::ir::{DebugType, Encoding, Func, FunctionBuilder, Variable};
use ompir::llvm_text::{LlvmVersion, Options, emit};
use ompir::openmp::{LoopRange, Operator, Parallel, ParallelFor, Program, TargetLoop, Task};
use ompir::opt::{O2, Runner, Take, link};
use ompir::tools::{Runtime, Toolchain};
use ompir::{
    Arch, Builder, Compiler, Module, ModuleBuilder, OptLevel, Signature, Target, Type, Value,
    VerifiedModule,
};
use ompir_harness::text::{assemble, reprint};
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, tempdir, trial};

const NEEDS: [Tool; 6] = [
    Tool::LlvmAs(Llvm::V19),
    Tool::Llc(Llvm::V22),
    Tool::Opt(Llvm::V22),
    Tool::OpenMpLibraries(Llvm::V22),
    Tool::Cc,
    Tool::Gdb,
];
const FILE: &str = "shapes.toy";

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        trial("gdb prints each kind of variable", &NEEDS, || {
            shows_everything(shapes())
        }),
        trial("descriptions survive linking", &NEEDS, || {
            let mut module = Module::new(host());
            link(&mut module, &shapes(), Take::Everything)?;
            shows_everything(module.finish()?.into_module())
        }),
        trial("the optimiser leaves no stale value", &NEEDS, optimised),
        trial("regions show what they use", &NEEDS, in_regions),
        trial("other formats take it", &NEEDS[..2], other_formats),
        trial("a GPU's code is unchanged", &[], gpus),
        trial("misuses are reported", &[], misuses),
    ]
}

fn host() -> Target {
    Target::host().unwrap_or(Target::X86_64Linux)
}

fn at_line(b: &mut impl Builder, line: u32) {
    b.set_source_loc(b.module().source_loc(FILE, line, 1));
}

/// A place for a breakpoint, which uses `values`.
fn stop(b: &mut impl ModuleBuilder, line: u32, values: &[Value]) {
    at_line(b, line);
    b.printf(&"%d ".repeat(values.len()), values);
    at_line(b, line + 1);
}

fn int_type(module: &mut Module) -> DebugType {
    module.debug_scalar("int", Type::I32, Encoding::Signed)
}

/// The answer to each question, which gdb asks on first reaching its line.
fn debug(module: &VerifiedModule, questions: &[(u32, &[&str])]) -> Outcome<Vec<String>> {
    let text = emit(module, &Options::default())?;
    assemble(Llvm::V19, &text)?;
    assert_eq!(
        reprint(&reprint(&text, LlvmVersion::V19)?, LlvmVersion::V19)?,
        reprint(&text, LlvmVersion::V19)?
    );
    let folder = tempdir()?;
    let program = folder.path().join("program");
    let toolchain = Toolchain::new().opt_level(OptLevel::O0);
    toolchain.executable(&[&text], Runtime::OpenMp, &program)?;
    let mut gdb = Tool::Gdb.command();
    gdb.args(["-nx", "-batch", "-ex", "set print address off"]);
    for (index, (line, asked)) in questions.iter().enumerate() {
        let go = if index == 0 { "run" } else { "continue" };
        gdb.args([
            "-ex",
            "delete",
            "-ex",
            &format!("break {FILE}:{line}"),
            "-ex",
            go,
        ]);
        for question in *asked {
            gdb.args(["-ex", r"echo \nanswer:", "-ex", question, "-ex", r"echo \n"]);
        }
    }
    let output = gdb.arg(program).env("OMP_NUM_THREADS", "1").output()?;
    let session = String::from_utf8(output.stdout)?;
    let answers = session
        .lines()
        .filter_map(|line| line.strip_prefix("answer:"));
    Ok(answers.map(str::to_owned).collect())
}

fn define_walk(module: &mut Module, int: DebugType, link: DebugType) -> Func {
    let signature = Signature::new(Type::I32, [Type::PTR, Type::I32]);
    let walk = module.declare_function("_walk_2", signature);
    let loc = module.source_loc(FILE, 10, 1);
    module.describe_function(walk, "walk", loc, int, &[link, int]);
    module.define(walk, |b| {
        at_line(b, 10);
        let (list, steps) = (b.param(0), b.param(1));
        b.describe_param(0, "list", link, list);
        b.describe_param(1, "steps", int, steps);
        at_line(b, 11);
        let x = b.variable(1);
        b.describe_local("x", int, x);
        b.describe_local("first", int, Variable::at(list, Type::I32));
        b.debug_scope(|b| {
            let inner = b.mul(steps, 2);
            b.describe_local("x", int, inner);
            b.describe_local("hidden", int, steps);
            stop(b, 12, &[inner]);
        });
        b.update(x, |b, old| b.add(old, steps));
        stop(b, 20, &[]);
        let result = b.get(x);
        b.ret(result);
    });
    walk
}

fn shapes_for(target: Target) -> Module {
    let mut module = Module::new(target);
    let int = int_type(&mut module);
    let real = module.debug_scalar("real", Type::F32, Encoding::Float);
    let truth = module.debug_scalar("truth", Type::I1, Encoding::Bool);
    let byte = module.debug_scalar("byte", Type::I16, Encoding::Unsigned);
    let letter = module.debug_scalar("char", Type::I8, Encoding::Char);
    let (text, row) = (module.debug_pointer(letter), module.debug_array(byte, 3));
    let node_type = module.struct_type([Type::I32, Type::PTR, row.ty()]);
    let node = module.declare_debug_struct("node", node_type);
    let link = module.debug_pointer(node);
    module.define_debug_struct(node, &[("key", int), ("next", link), ("row", row)]);
    let either = module.union_type("either", [Type::I32, Type::F32]);
    let either = module.debug_struct("either", either, &[("bits", int), ("real", real)]);

    let cells = [7, 8, -1].map(|cell| module.const_int(Type::I16, cell));
    let fields = [
        module.const_int(Type::I32, 5),
        module.const_zero(Type::PTR),
        module.const_array(Type::I16, &cells),
    ];
    let last = module.define_global("_last", module.const_aggregate(node_type, fields));
    module.describe_global(last, "last", module.source_loc(FILE, 1, 1), node);
    let walk = define_walk(&mut module, int, link);
    let main = module.declare_function("main", Signature::new(Type::I32, []));
    module.define(main, |b| {
        at_line(b, 30);
        let head = b.variable(b.zero(node_type));
        b.describe_local("head", node, head);
        for (index, value) in [(0, b.int(Type::I32, -4)), (1, b.address_of(last))] {
            let field = b.field_address(node_type, head.address(), index);
            b.store(value, field);
        }
        let (greeting, punned) = (b.c_string("hello"), b.unset_variable(either.ty()));
        b.store(b.float(Type::F32, 1.0), punned.address());
        b.describe_local("greeting", text, greeting);
        b.describe_local("punned", either, punned);
        b.describe_local("done", truth, b.int(Type::I1, 1));
        at_line(b, 31);
        b.call(walk, &[head.address(), b.int(Type::I32, 21)]);
        b.ret(0);
    });
    module
}

fn shapes() -> Module {
    shapes_for(host())
}

fn shows_everything(module: Module) -> Outcome {
    let in_main = [
        "output head.key",
        "output greeting",
        "output punned",
        "output done",
    ];
    let in_block = [
        "output x",
        "output list->next->row",
        "output first",
        "output last.key",
    ];
    let after_it = ["output x", "output hidden", "whatis walk", "frame"];
    let answers = debug(
        &module.finish()?,
        &[(31, &in_main), (12, &in_block), (20, &after_it)],
    )?;
    let expected = [
        ["-4", "\"hello\"", "{bits = 1065353216, real = 1}", "true"],
        ["42", "{7, 8, 65535}", "-4", "5"],
        [
            "22",
            "",
            "type = int (struct node *, int)",
            "#0  walk (list=, steps=21) at shapes.toy:20",
        ],
    ];
    assert_eq!(answers, expected.concat());
    Ok(())
}

fn optimised() -> Outcome {
    for is_finished in [true, false] {
        let mut module = Module::new(host());
        let int = int_type(&mut module);
        let main = module.declare_function("main", Signature::new(Type::I32, [Type::I32]));
        module.define(main, |b| {
            at_line(b, 1);
            let (count, counted, kept) = (b.param(0), b.variable(0), b.variable(3));
            b.describe_local("counted", int, counted);
            b.describe_local("kept", int, kept);
            b.describe_local("seven", int, b.int(Type::I32, 7));
            stop(b, 2, &[]);
            b.for_range(-8, count, |b, _| b.update(counted, |b, old| b.add(old, 1)));
            b.set(kept, 4);
            stop(b, 10, &[]);
            b.ret(0);
        });
        if is_finished {
            module = module.finish()?.into_module();
        }
        Runner::new().verify_each(true).run(&mut module, O2)?;
        let listing = module.listing();
        assert!(
            !listing.contains("alloca") && !listing.contains("phi"),
            "{listing}"
        );
        let asked = ["output counted", "output kept", "output seven"];
        let answers = debug(&module.finish()?, &[(2, &asked), (10, &asked)])?;
        assert_eq!(answers, ["0", "3", "7", "<optimized out>", "4", "7"]);
    }
    let mut module = shapes();
    Runner::new().verify_each(true).run(&mut module, O2)?;
    assert_eq!(
        debug(&module.finish()?, &[(31, &["output last.key"])])?,
        ["5"]
    );
    Ok(())
}

fn in_regions() -> Outcome {
    let mut program = Program::new("regions", host());
    let int = int_type(program.module_mut());
    program.function("main", Signature::new(Type::I32, [Type::I32]), |b| {
        at_line(b, 1);
        let count = b.param(0);
        let (scale, sum, own) = (b.mul(count, 10), b.variable(100), b.variable(7));
        b.describe_param(0, "count", int, count);
        b.describe_local("scale", int, scale);
        b.describe_local("sum", int, sum);
        b.describe_local("own", int, own);
        at_line(b, 2);
        let clauses = ParallelFor::new().reduction(Operator::Add, sum);
        b.parallel_for(clauses, LoopRange::up_to(3), |b, i| {
            b.describe_local("i", int, i);
            b.update(sum, |b, old| b.add(old, scale));
            let shared = b.get(own);
            stop(b, 10, &[count, shared]);
        });
        b.parallel(Parallel::new().firstprivate(own), |b| {
            b.set(own, 8);
            b.task(Task::new().firstprivate(own), |b| {
                b.update(own, |b, old| b.add(old, 1));
                stop(b, 20, &[scale]);
            });
            b.taskwait();
            stop(b, 30, &[]);
        });
        stop(b, 40, &[]);
        b.ret(0);
    });
    let all = ["output sum", "output own", "output scale"];
    let questions: [(u32, &[&str]); 4] = [
        (10, &[&all[..], &["output i", "output count"]].concat()),
        (20, &all),
        (30, &all[1..2]),
        (40, &all),
    ];
    let expected: [&[&str]; 4] = [
        &["10", "7", "10", "0", "1"],
        &["", "9", "10"],
        &["8"],
        &["130", "7", "10"],
    ];
    let answers = debug(&program.host_module(&[])?, &questions)?;
    assert_eq!(answers, expected.concat());
    Ok(())
}

fn other_formats() -> Outcome {
    for target in [Target::Aarch64Windows, Target::X86_64MacOs, Target::Wasm32] {
        let text = emit(&shapes_for(target).finish()?, &Options::default())?;
        assemble(Llvm::V19, &text)?;
        let mut llc = Tool::Llc(Llvm::V22).command();
        let assembly = llc.arg("-O0").input(text).run()?;
        for name in ["\"steps\"", "\"last\"", "\"row\"", "\"hidden\""] {
            assert!(assembly.contains(name), "no {name} for {target}");
        }
    }
    Ok(())
}

fn gpus() -> Outcome {
    let assembly = |arch: Arch, level, is_described: bool| -> Outcome<String> {
        let mut program = Program::new("gpu", host());
        let int = int_type(program.module_mut());
        program.function("f", Signature::new(Type::VOID, [Type::PTR]), |b| {
            at_line(b, 1);
            let (out, scale, sum) = (b.param(0), b.variable(3), b.variable(0));
            for (name, variable) in [("scale", scale), ("sum", sum)] {
                is_described.then(|| b.describe_local(name, int, variable));
            }
            let clauses = TargetLoop::new().reduction(Operator::Add, sum);
            b.target_teams_distribute_parallel_for(clauses, LoopRange::up_to(9), |b, i| {
                let factor = b.get(scale);
                let product = b.variable(factor);
                is_described.then(|| b.debug_scope(|b| b.describe_local("product", int, product)));
                b.update(product, |b, old| b.mul(old, i));
                let product = b.get(product);
                b.update(sum, |b, old| b.add(old, product));
                b.store_element(product, out, i);
            });
            b.ret_void();
        });
        let compiler = Compiler::new(arch).opt_level(level);
        Ok(compiler.compile(program.device_module(arch)?)?.assembly)
    };
    for (arch, level) in [(Arch::SM_80, OptLevel::O0), (Arch::GFX942, OptLevel::O2)] {
        assert_eq!(assembly(arch, level, true)?, assembly(arch, level, false)?);
    }
    Ok(())
}

fn misuses() -> Outcome {
    type Misuse = fn(&mut FunctionBuilder<'_>, DebugType);
    let cases: [(Misuse, &str); 7] = [
        (
            |b, int| b.describe_local("x", int, b.int(Type::I64, 0)),
            "`x` is described as 4 bytes, but its i64 has 8",
        ),
        (
            |b, int| {
                b.set_source_loc(None);
                b.describe_local("x", int, b.int(Type::I32, 0));
            },
            "call `set_source_loc` first",
        ),
        (
            |b, int| b.describe_param(1 << 16, "x", int, b.int(Type::I32, 0)),
            "65,535 parameters",
        ),
        (
            |b, _| {
                _ = b
                    .module_mut()
                    .debug_scalar("real", Type::I32, Encoding::Float)
            },
            "i32 cannot have the encoding `Float`",
        ),
        (
            |b, int| {
                let pair = b.module().struct_type([Type::I32; 2]);
                b.module_mut().debug_struct("pair", pair, &[("x", int)]);
            },
            "given 1 members, but its type has 2",
        ),
        (
            |b, int| b.module_mut().define_debug_struct(int, &[]),
            "only a struct that is declared",
        ),
        (
            |b, _| {
                let foreign = int_type(&mut Module::new(host()));
                b.describe_local("x", foreign, b.int(Type::I32, 0));
            },
            "of another module",
        ),
    ];
    for (misuse, complaint) in cases {
        let mut module = Module::new(host());
        let int = int_type(&mut module);
        let func = module.declare_function("f", Signature::new(Type::VOID, []));
        module.define(func, |b| {
            at_line(b, 1);
            misuse(b, int);
            b.ret_void();
        });
        let error = module.finish().expect_err(complaint);
        assert!(error.message().contains(complaint), "{error}");
        assert!(error.to_string().contains(file!()), "{error}");
    }
    Ok(())
}
