//! Calls by C signature, for seeded random prototypes. Our calls must have the types that clang
//! gives them on each target, and on this machine C code must receive and return the right values.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use ompir::ir::{
    Attribute, AttributeFlag, AttributePlace, Builder, CSignature, CType, FunctionBuilder,
    IntPredicate, Module, ModuleBuilder, Op, Signature, Signedness, Target, Type, TypeAttribute,
    TypeKind, Value,
};
use ompir::llvm_text::{Options, emit};
use ompir::read;
use ompir_harness::text::same_lines;
use ompir_harness::{Llvm, Outcome, Run, Tool, Trial, tempdir, trial};

const PROTOTYPES: usize = 300;
const TARGETS: [Target; 8] = [
    Target::X86_64MacOs,
    Target::Aarch64Windows,
    Target::X86_64Linux,
    Target::Aarch64Linux,
    Target::Arm64MacOs,
    Target::X86_64Windows,
    Target::Nvptx,
    Target::Amdgcn,
];
const SCALARS: [(CType, Type, &str); 10] = [
    (CType::Float, Type::F32, "float"),
    (CType::Double, Type::F64, "double"),
    (CType::Pointer, Type::PTR, "void *"),
    (CType::Signed(Type::I8), Type::I8, "signed char"),
    (CType::Signed(Type::I16), Type::I16, "short"),
    (CType::INT, Type::I32, "int"),
    (CType::Signed(Type::I64), Type::I64, "long long"),
    (CType::Unsigned(Type::I8), Type::I8, "unsigned char"),
    (CType::Unsigned(Type::I16), Type::I16, "unsigned short"),
    (CType::Bool, Type::I1, "_Bool"),
];

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for target in TARGETS {
        // clang 22 moved AMD's result address to the stack's space. On AArch64 it picks other
        // types than 19 for the same registers.
        let clang = Tool::Clang(if target.is_gpu() {
            Llvm::V22
        } else {
            Llvm::V19
        });
        trials.push(trial(
            format!("calls are typed as by clang on {target}"),
            &[clang],
            move || compare_with(clang, target),
        ));
    }
    let needs = [Tool::Clang(Llvm::V22), Tool::Llc(Llvm::V22)];
    trials.extend(Target::host().map(|host| trial("values arrive", &needs, move || run(host))));
    trials.push(trial("misuses are reported", &[], misuses));
    trials
}

/// A type in both languages, with the scalars in it.
#[derive(Clone)]
struct Shape {
    c_type: CType,
    ty: Type,
    name: String,
    /// The way to each scalar in C, its offset and its type.
    scalars: Vec<(String, u64, Type)>,
}

/// A module whose `main` calls each prototype, with the C source of the callees and of like calls.
struct Program {
    rng: Rng,
    module: Module,
    types: String,
    callees: String,
    callers: String,
    struct_count: usize,
}

impl Program {
    fn new(target: Target) -> Self {
        let (types, callees, callers) = Default::default();
        let mut program = Self {
            rng: Rng::with_seed(1),
            module: Module::new(target),
            types,
            callees,
            callers,
            struct_count: 0,
        };
        let checks: Vec<_> = (0..PROTOTYPES)
            .map(|number| program.add_prototype(number))
            .collect();
        let main = program
            .module
            .declare_function("main", Signature::new(Type::I32, []));
        program.module.define(main, |b| {
            checks.into_iter().for_each(|check| _ = b.call(check, &[]));
            b.printf("ok\n", &[]);
            b.ret(0);
        });
        program
    }

    fn scalar(&mut self, choices: usize) -> Shape {
        let (c_type, ty, name) = SCALARS[self.rng.usize(..choices)];
        Shape {
            c_type,
            ty,
            name: name.to_owned(),
            scalars: vec![(String::new(), 0, ty)],
        }
    }

    /// A struct or a union of the first `choices` scalars, so that some hold only floats.
    fn record(&mut self, depth: u32, choices: usize) -> Shape {
        let fields: Vec<(Shape, Option<u64>)> = (0..self.rng.usize(1..5))
            .map(|_| {
                let shape = if depth > 0 && self.rng.u8(..6) == 0 {
                    self.record(depth - 1, choices)
                } else {
                    self.scalar(choices)
                };
                (shape, (self.rng.u8(..5) == 0).then(|| self.rng.u64(2..6)))
            })
            .collect();
        self.struct_count += 1;
        let (module, tag) = (&mut self.module, format!("s{}", self.struct_count));
        let field_types = Vec::from_iter(
            (fields.iter())
                .map(|(shape, len)| len.map_or(shape.ty, |len| module.array_type(shape.ty, len))),
        );
        // Only one member of a union holds a value.
        let chosen = (self.rng.u8(..3) == 0).then(|| self.rng.usize(..fields.len()));
        let (c_type, ty, name): (fn(Type) -> CType, _, _) = match chosen {
            Some(_) => (
                CType::Union,
                module.union_type(&tag, field_types),
                format!("union {tag}"),
            ),
            None => (
                CType::Struct,
                module.struct_type(field_types),
                format!("struct {tag}"),
            ),
        };
        let (mut members, mut scalars) = (String::new(), Vec::new());
        for (index, (shape, len)) in fields.iter().enumerate() {
            let subscript = |number| len.map_or(String::new(), |_| format!("[{number}]"));
            _ = write!(
                members,
                " {} f{index}{};",
                shape.name,
                subscript(len.unwrap_or(1))
            );
            let offset = match chosen {
                None => module.offset_of(ty, index as u64).unwrap(),
                Some(chosen) if chosen == index => 0,
                Some(_) => continue,
            };
            for element in 0..len.unwrap_or(1) {
                let start = offset + element * module.size_of(shape.ty);
                let inner = shape.scalars.iter();
                scalars.extend(inner.map(|(path, offset, ty)| {
                    (
                        format!(".f{index}{}{path}", subscript(element)),
                        start + offset,
                        *ty,
                    )
                }));
            }
        }
        _ = writeln!(self.types, "{name} {{{members} }};");
        Shape {
            c_type: c_type(ty),
            ty,
            name,
            scalars,
        }
    }

    fn shape(&mut self) -> Shape {
        match self.rng.usize(..8) {
            0..4 => self.scalar(SCALARS.len()),
            choice => self.record(1, [1, 2, 7, 7][choice - 4]),
        }
    }

    /// Each scalar has a number of its own, which the callee checks and the caller checks in turn.
    fn add_prototype(&mut self, number: usize) -> ompir::ir::Func {
        let result = self.shape();
        let params: Vec<Shape> = (0..self.rng.usize(1..12)).map(|_| self.shape()).collect();
        let fixed = if self.rng.u8(..4) == 0 {
            self.rng.usize(1..=params.len())
        } else {
            params.len()
        };
        let is_variadic = fixed < params.len();
        let declare = |params: &[Shape]| {
            Vec::from_iter(
                params
                    .iter()
                    .enumerate()
                    .map(|(index, shape)| format!("{} a{index}", shape.name)),
            )
            .join(", ")
        };
        let prototype = format!(
            "{} f{number}({}{})",
            result.name,
            declare(&params[..fixed]),
            if is_variadic { ", ..." } else { "" }
        );
        let names = Vec::from_iter((0..params.len()).map(|index| format!("a{index}"))).join(", ");
        _ = writeln!(
            self.callers,
            "{prototype}; void call{number}({}) {{ f{number}({names}); }}",
            declare(&params)
        );

        _ = writeln!(self.callees, "{prototype} {{");
        if is_variadic {
            _ = writeln!(
                self.callees,
                "  va_list list; va_start(list, a{});",
                fixed - 1
            );
        }
        let mut values = (1..).map(|count: i128| -(count % 100) - 1);
        for (index, shape) in params.iter().enumerate() {
            if index >= fixed {
                let promoted = match shape.ty {
                    Type::I1 | Type::I8 | Type::I16 => "int",
                    Type::F32 => "double",
                    _ => &shape.name,
                };
                _ = writeln!(
                    self.callees,
                    "  {promoted} a{index} = va_arg(list, {promoted});"
                );
            }
            for ((path, ..), value) in shape.scalars.iter().zip(&mut values) {
                let ty = if path.is_empty() {
                    shape.name.clone()
                } else {
                    format!("__typeof__(a{index}{path})")
                };
                _ = writeln!(self.callees, "  assert(a{index}{path} == ({ty}){value}LL);");
            }
        }
        _ = writeln!(self.callees, "  {} r;", result.name);
        for ((path, ..), value) in result.scalars.iter().zip(values) {
            _ = writeln!(self.callees, "  r{path} = (__typeof__(r{path})){value}LL;");
        }
        self.callees.push_str("  return r;\n}\n");

        let c_types = |shapes: &[Shape]| Vec::from_iter(shapes.iter().map(|shape| shape.c_type));
        let mut signature = CSignature::new(result.c_type, c_types(&params[..fixed]));
        if is_variadic {
            signature = signature.variadic(c_types(&params[fixed..]));
        }
        let check = self
            .module
            .declare_function(&format!("call{number}"), Signature::new(Type::VOID, []));
        self.module.define(check, |b| {
            build_check(b, &format!("f{number}"), &signature, &params, &result)
        });
        check
    }
}

fn build_check(
    b: &mut FunctionBuilder<'_>,
    callee: &str,
    signature: &CSignature,
    params: &[Shape],
    result: &Shape,
) {
    let mut values = (1..).map(|count: i128| -(count % 100) - 1);
    let mut next = |b: &mut FunctionBuilder<'_>, ty| {
        let number = b.int(Type::I64, values.next().unwrap());
        if ty == Type::I1 {
            b.int(ty, 1)
        } else {
            b.convert(number, ty, Signedness::Signed)
        }
    };
    let mut arguments = Vec::new();
    for shape in params {
        if shape.ty.is_scalar() {
            arguments.push(next(b, shape.ty));
            continue;
        }
        let slot = b.stack_slot(shape.ty);
        for &(_, offset, ty) in &shape.scalars {
            let (value, address) = (next(b, ty), b.element_address(Type::I8, slot, offset));
            b.store(value, address);
        }
        arguments.push(slot);
    }
    let returned = b.call_c(callee, signature, &arguments);
    for &(_, offset, ty) in &result.scalars {
        let mut found: Value = returned;
        if !result.ty.is_scalar() {
            let address = b.element_address(Type::I8, returned, offset);
            found = b.load(ty, address);
        }
        let [found, expected] =
            [found, next(b, ty)].map(|value| b.convert(value, Type::I64, Signedness::Signed));
        let differs = b.icmp(IntPredicate::Ne, found, expected);
        b.if_then(differs, |b| b.trap());
    }
    b.ret_void();
}

fn compare_with(clang: Tool, target: Target) -> Outcome {
    let program = Program::new(target);
    let mut clang = clang.command();
    clang.args([
        "-x",
        "c",
        "-S",
        "-emit-llvm",
        "-nogpulib",
        "-w",
        "-o-",
        "-",
        "-target",
        target.triple(),
    ]);
    let theirs = read(&clang.input(program.types + &program.callers).run()?)?;
    let ours = program.module.finish()?;
    let (theirs, ours) = (describe_calls(&theirs), describe_calls(&ours));
    assert_eq!(ours.lines().count(), PROTOTYPES);
    same_lines("clang's call and ours", &theirs, &ours)
}

/// A line for each call to a prototype, with all that decides how its values are passed.
fn describe_calls(module: &Module) -> String {
    let mut lines = String::new();
    for (_, body) in module.bodies() {
        for inst in body.all_insts() {
            let (Op::Call(ty, site), Some(callee)) =
                (body.op(inst), module.direct_callee(body, inst))
            else {
                continue;
            };
            if !module.symbol_name(callee).starts_with('f') {
                continue;
            }
            let arguments = body.call_arguments(inst).iter().zip(0..);
            let arguments = arguments.map(|(&value, index)| {
                (AttributePlace::Param(index), body.value_type(module, value))
            });
            _ = write!(
                lines,
                "{} with {} fixed:",
                module.symbol_name(callee),
                module.as_signature(ty).unwrap().params.len()
            );
            for (place, ty) in [(AttributePlace::Result, body.ty(inst))]
                .into_iter()
                .chain(arguments)
            {
                _ = write!(lines, " | {}", structure(module, ty));
                for attribute in module.attributes(site.attributes, place) {
                    _ = match attribute {
                        Attribute::Flag(AttributeFlag::SignExt | AttributeFlag::ZeroExt)
                        | Attribute::Align(_) => write!(lines, " {attribute:?}"),
                        Attribute::Typed(
                            kind @ (TypeAttribute::ByVal
                            | TypeAttribute::ByRef
                            | TypeAttribute::StructRet),
                            ty,
                        ) => {
                            write!(lines, " {kind:?}({})", structure(module, ty))
                        }
                        Attribute::Other(text)
                            if module.attribute_keyword(attribute) == "alignstack" =>
                        {
                            write!(lines, " {}", module.text(text))
                        }
                        _ => Ok(()),
                    };
                }
            }
            lines.push('\n');
        }
    }
    lines
}

/// A type without the names of its structs.
fn structure(module: &Module, ty: Type) -> String {
    match module.type_kind(ty) {
        TypeKind::Struct(parts) => format!(
            "{{{}}}",
            Vec::from_iter(parts.fields.iter().map(|&field| structure(module, field))).join(", ")
        ),
        TypeKind::Array(element, len) => format!("[{len} x {}]", structure(module, element)),
        _ => module.display_type(ty).to_string(),
    }
}

fn run(host: Target) -> Outcome {
    let program = Program::new(host);
    let folder = tempdir()?;
    let [object, executable] = ["calls.o", "calls"].map(|name| folder.path().join(name));
    let text = emit(&program.module.finish()?, &Options::default())?;
    Tool::Llc(Llvm::V22)
        .command()
        .args(["-O0", "-filetype=obj", "-relocation-model=pic", "-o"])
        .arg(&object)
        .input(text)
        .run()?;
    let source = format!(
        "#include <assert.h>\n#include <stdarg.h>\n{}{}",
        program.types, program.callees
    );
    Tool::Clang(Llvm::V22)
        .command()
        .arg(&object)
        .args(["-w", "-x", "c", "-", "-o"])
        .arg(&executable)
        .input(source)
        .run()?;
    assert_eq!(Command::new(executable).run()?, "ok\n");
    Ok(())
}

fn misuses() -> Outcome {
    let message = |mut module: Module, param: fn(&Module) -> CType, argument_count| {
        let signature = CSignature::new(CType::Void, [param(&module)]);
        let caller = module.declare_function("caller", Signature::new(Type::VOID, [Type::PTR]));
        module.define(caller, |b| {
            let arguments = vec![b.param(0); argument_count];
            b.call_c("callee", &signature, &arguments);
            b.ret_void();
        });
        module.finish().unwrap_err().message().to_owned()
    };
    let linux = || Module::new(Target::X86_64Linux);
    assert!(message(linux(), |_| CType::Pointer, 2).contains("2 arguments"));
    let not_a_union = |module: &Module| CType::Union(module.struct_type([Type::I8]));
    assert!(message(linux(), not_a_union, 1).contains("is no union"));
    assert!(message(linux(), |_| CType::Double, 1).contains("has type double"));
    assert!(
        message(
            linux(),
            |module| CType::Struct(module.struct_type([Type::I128])),
            1
        )
        .contains("i128 cannot be passed")
    );
    assert!(
        message(
            Module::without_target(),
            |module| CType::Struct(module.struct_type([Type::I8])),
            1
        )
        .contains("has none")
    );
    Ok(())
}
