//! Adding a function changes no line of another, nor of the data and metadata that others use.

use std::collections::HashSet;

use ompir::ir::Encoding;
use ompir::llvm_text::{LlvmVersion, Options, emit};
use ompir::openmp::{
    LoopRange, Map, OmpBuilder, Operator, ParallelFor, Place, Program, TargetLoop,
};
use ompir::{Arch, Builder, Compiler, ModuleBuilder, Signature, Target, Type};
use ompir_harness::text::reprint;
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, trial};

const CLANG: Tool = Tool::Clang(Llvm::V22);

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        trial("in a built program", &[], built),
        trial("in clang's output", &[CLANG], from_clang),
    ]
}

/// Only the module's own lists may change, since they name what is in it.
#[track_caller]
fn assert_keeps(before: &str, after: &str) {
    let kept: HashSet<&str> = after.lines().collect();
    let is_list = |line: &str| line.starts_with("!nvvm.") || line.starts_with("@llvm.");
    let mut lines = before.lines().filter(|line| !is_list(line));
    assert_eq!(lines.find(|line| !kept.contains(line)), None, "{after}");
    assert!(after.len() > before.len());
}

/// Code with strings, debug types, scopes and regions, some of them its own and some shared.
fn build(b: &mut OmpBuilder<'_>, name: &str, ty: Type) {
    let (func, module) = (b.func(), b.module_mut());
    let loc = module.source_loc("stable.toy", name.len() as u32, 1);
    let count = module.debug_scalar("count", Type::I64, Encoding::Signed);
    let element = module.debug_scalar(name, ty, Encoding::Signed);
    let pair = module.struct_type([Type::I64, ty]);
    let pair = module.debug_struct(name, pair, &[("len", count), ("first", element)]);
    let params = [module.debug_pointer(element), count];
    module.describe_function(func, name, loc, None, &params);

    b.set_source_loc(loc);
    let (data, len, sum) = (b.param(0), b.param(1), b.variable(b.zero(ty)));
    b.describe_param(1, "len", count, len);
    b.describe_local("sum", element, sum);
    for _ in 0..2 {
        b.debug_scope(|b| b.describe_local("pair", pair, b.zero(pair.ty())));
    }
    let add = |b: &mut OmpBuilder<'_>, index| {
        let value = b.load_element(ty, data, index);
        b.update(sum, |b, old| b.add(old, value));
    };
    let on_host = ParallelFor::new().reduction(Operator::Add, sum);
    b.parallel_for(on_host, LoopRange::up_to(len), add);
    let on_device = TargetLoop::new().map(Map::to(Place::array(data, ty, len)));
    let on_device = on_device.reduction(Operator::Add, sum);
    b.target_teams_distribute_parallel_for(on_device, LoopRange::up_to(len), add);
    b.printf(name, &[]);
    b.printf("%lld\n", &[len]);
    b.ret_void();
}

fn built() -> Outcome {
    let texts = |functions: &[(&str, Type)]| -> Outcome<Vec<String>> {
        let mut program = Program::new("stable", Target::X86_64Linux);
        for &(name, ty) in functions {
            let signature = Signature::new(Type::VOID, [Type::PTR, Type::I64]);
            program.function(name, signature, |b| build(b, name, ty));
        }
        let device = program.device_module(Arch::SM_80)?;
        let optimised = Compiler::new(Arch::SM_80).compile_for_llc(device.clone())?;
        let modules = [program.host_module(&[])?, device, optimised.module];
        let texts = modules
            .iter()
            .map(|module| emit(module, &Options::default()));
        Ok(texts.collect::<Result<_, _>>()?)
    };
    let [a, bbb] = [("a", Type::I32), ("bbb", Type::I64)];
    let before = texts(&[a, bbb])?;
    let after = texts(&[("first", Type::I16), a, ("bb", Type::I32), bbb])?;
    for (before, after) in before.iter().zip(&after) {
        assert_keeps(before, after);
    }
    Ok(())
}

fn from_clang() -> Outcome {
    let print = |first_line: &str| {
        let source = format!(
            "{first_line}
             struct node {{ struct node *next; struct {{ const short *key; }} inner; float values[3]; }};
             static float first(const struct node *n) {{ return n->values[0] + *n->inner.key; }}
             float total(struct node *n) {{
                 float sum = 0;
                 for (; n; n = n->next) {{ float term = first(n); sum += term; }}
                 return sum;
             }}"
        );
        let mut clang = CLANG.command();
        // The file's checksum is of its contents, and DWARF 4 has none.
        clang.args(["-gdwarf-4", "-O1", "-S", "-emit-llvm", "-xc", "-", "-o-"]);
        Outcome::Ok(reprint(&clang.input(source).run()?, LlvmVersion::V19)?)
    };
    let other = "struct other { float x; const short *y; }; \
        void added(struct other *p, int n) { for (int i = 0; i < n; i++) p[i].x += *p->y; }";
    assert_keeps(&print("")?, &print(other)?);
    Ok(())
}
