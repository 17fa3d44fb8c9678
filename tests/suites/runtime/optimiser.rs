//! What `openmp-opt` and the device runtime's linker make of small modules.

use ompir::ir::{Arch, ErrorKind, Module, Op};
use ompir::openmp::{
    KernelMode, OPENMP_OPT, OPENMP_OPT_IMAGE, OPENMP_OPT_WITHOUT_SPMD, kernel_environments,
};
use ompir::opt::{Pass, Remark, Runner};
use ompir::{Compiler, OptLevel};

const PRELUDE: &str = r#"
declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_target_deinit()
declare void @__kmpc_parallel_51(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64)
declare void @__kmpc_fork_call(ptr, i32, ptr, ...)
declare void @__kmpc_push_num_threads(ptr, i32, i32)
declare void @__kmpc_barrier(ptr, i32)
declare ptr @__kmpc_alloc_shared(i64)
declare void @__kmpc_free_shared(ptr, i64)
declare i32 @__kmpc_get_hardware_thread_id_in_block()
declare i8 @__kmpc_is_spmd_exec_mode()
declare i32 @omp_get_level()
declare i32 @omp_get_thread_num()
declare void @unknown()
declare void @serial() "llvm.assume"="omp_no_parallelism"
declare void @amenable(ptr nocapture) "llvm.assume"="ompx_spmd_amenable"
@cell = global i32 0

define internal void @region(ptr %thread, ptr %bound) {
  %id = call i32 @omp_get_thread_num()
  %old = atomicrmw add ptr @cell, i32 %id monotonic
  ret void
}
define internal void @fork() {
  call void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @region, ptr null, ptr null, i64 0)
  ret void
}
"#;

/// A generic kernel whose `body` may use `%choice` and `%pointer`.
fn kernel(name: &str, body: &str) -> String {
    format!(
        "@{name}_kernel_environment = constant {{ {{ i8, i8, i8 }}, ptr }} {{ {{ i8, i8, i8 }} {{ i8 1, i8 0, i8 1 }}, ptr null }}
define ptx_kernel void @{name}(ptr %launch, i1 %choice, ptr %pointer) {{
  %role = call i32 @__kmpc_target_init(ptr @{name}_kernel_environment, ptr %launch)
  %is.main = icmp eq i32 %role, -1
  br i1 %is.main, label %main, label %exit
main:
{body}
  call void @__kmpc_target_deinit()
  br label %exit
exit:
  ret void
}}
"
    )
}

fn read(text: &str) -> Module {
    ompir::read(&[PRELUDE, text].concat()).unwrap()
}

struct Optimised {
    module: Module,
    remarks: Vec<Remark>,
}

impl Optimised {
    fn by(pass: Pass, mut module: Module) -> Self {
        let mut runner = Runner::new().verify_each(true);
        runner.run(&mut module, &[pass]).unwrap();
        Self {
            module,
            remarks: runner.into_report().remarks,
        }
    }

    fn for_gpu(pass: Pass, text: &str) -> Self {
        let mut module = read(text);
        module.set_arch(Arch::SM_80).unwrap();
        Self::by(pass, module)
    }

    fn for_host(text: &str) -> Self {
        let mut module = read(text);
        module.retarget(ompir::Target::X86_64Linux);
        Self::by(OPENMP_OPT, module)
    }

    fn mode(&self, name: &str) -> KernelMode {
        let kernel = self.module.find_function(name).unwrap();
        kernel_environments(&self.module)
            .into_iter()
            .find(|environment| environment.kernel == kernel)
            .unwrap()
            .mode
    }

    /// What `name` calls, in order; `*` for a call through a pointer.
    fn calls(&self, name: &str) -> Vec<&str> {
        let body = self.module[self.module.find_function(name).unwrap()]
            .body
            .as_ref()
            .unwrap();
        let calls = body
            .all_insts()
            .filter(|&inst| matches!(body.op(inst), Op::Call(..)));
        calls
            .map(|call| {
                self.module
                    .direct_callee(body, call)
                    .map_or("*", |callee| self.module.symbol_name(callee))
            })
            .collect()
    }

    fn count(&self, name: &str, callee: &str) -> usize {
        self.calls(name)
            .into_iter()
            .filter(|&found| found == callee)
            .count()
    }

    /// The function and instruction of each remark with this code.
    fn remarks(&self, code: &str) -> Vec<(&str, &str)> {
        let found = self.remarks.iter().filter(|remark| remark.code == code);
        found
            .map(|remark| (&*remark.function, remark.instruction.as_deref().unwrap()))
            .collect()
    }
}

fn indirect_kernels() -> String {
    let callees = r#"
define internal void @fit() {
  %kept = call ptr @__kmpc_alloc_shared(i64 4)
  call void @amenable(ptr %kept)
  call void @fork()
  call void @__kmpc_free_shared(ptr %kept, i64 4)
  ret void
}
define void @exported_fit() {
  call void @fork()
  ret void
}
define internal void @unfit() {
  call void @unknown()
  ret void
}
define void @exported_unfit() {
  call void @unknown()
  ret void
}
@table = internal constant [2 x ptr] [ptr @fork, ptr @exported_fit]
!0 = !{ptr @exported_fit, ptr @unfit}
!1 = !{ptr @exported_fit, ptr @exported_unfit}
"#;
    let kernels = [
        (
            "selected",
            "%f = select i1 %choice, ptr @fit, ptr @fork\ncall void %f()",
        ),
        (
            "merged",
            "br i1 %choice, label %a, label %b\na: br label %b\nb: %f = phi ptr [@fit, %a], [@fork, %main]\ncall void %f()",
        ),
        (
            "looked_up",
            "%i = zext i1 %choice to i64\n%at = getelementptr ptr, ptr @table, i64 %i\n%f = load ptr, ptr %at\ncall void %f()",
        ),
        ("listed", "call void %pointer(), !callees !0"),
        (
            "selected_unfit",
            "%f = select i1 %choice, ptr @fit, ptr @unfit\ncall void %f()",
        ),
        ("listed_unfit", "call void %pointer(), !callees !1"),
    ];
    kernels.map(|(name, body)| kernel(name, body)).concat() + callees
}

#[test]
fn kernels_convert_through_known_callees() {
    let result = Optimised::for_gpu(OPENMP_OPT, &indirect_kernels());
    for name in ["selected", "merged", "looked_up", "listed"] {
        assert_eq!(
            (name, result.mode(name), result.count(name, "*")),
            (name, KernelMode::Converted, 0)
        );
    }
    assert_eq!(
        result.count("listed", "unfit"),
        0,
        "its address never leaves another kernel"
    );
    for name in ["selected_unfit", "listed_unfit"] {
        assert_eq!(
            (
                result.mode(name),
                result.count(name, "__kmpc_kernel_parallel")
            ),
            (KernelMode::Generic, 1)
        );
    }
    assert_eq!(
        result.remarks("OMP121"),
        [
            ("unfit", "call @unknown"),
            ("exported_unfit", "call @unknown")
        ]
    );
    assert_eq!(
        result.remarks("OMP110"),
        [("fit", "%kept = call @__kmpc_alloc_shared")]
    );
}

#[test]
fn without_conversion_each_kernel_has_its_own_state_machine() {
    let result = Optimised::for_gpu(OPENMP_OPT_WITHOUT_SPMD, &indirect_kernels());
    let modes: Vec<KernelMode> = kernel_environments(&result.module)
        .iter()
        .map(|environment| environment.mode)
        .collect();
    assert_eq!(modes, [KernelMode::Generic; 6]);
    assert_eq!(
        result.remarks("OMP131").len() + result.remarks("OMP132").len(),
        6
    );
}

#[test]
fn a_state_machine_calls_through_a_pointer_only_for_unknown_regions() {
    let kernels = [
        ("known", "call void @serial()\ncall void @fork()"),
        ("open", "call void @unknown()\ncall void @fork()"),
        ("none", "call void @serial()"),
    ];
    let result = Optimised::for_gpu(
        OPENMP_OPT,
        &kernels.map(|(name, body)| kernel(name, body)).concat(),
    );
    let shape = |name| {
        ["__kmpc_kernel_parallel", "region.wrapper", "*"].map(|callee| result.count(name, callee))
    };
    assert_eq!(
        [shape("known"), shape("open"), shape("none")],
        [[1, 1, 0], [1, 1, 1], [0, 0, 0]]
    );
    assert_eq!(result.remarks("OMP133"), [("open", "call @unknown")]);
    assert_eq!(result.remarks("OMP130").len(), 1);
}

#[test]
fn only_a_whole_image_knows_all_that_a_pointer_may_lead_to() {
    let text =
        kernel("k", "%f = load ptr, ptr @chosen\ncall void %f()") + "@chosen = global ptr @fork";
    assert_eq!(
        Optimised::for_gpu(OPENMP_OPT, &text).remarks("OMP121"),
        [("k", "call")]
    );
    assert_eq!(
        Optimised::for_gpu(OPENMP_OPT_IMAGE, &text).mode("k"),
        KernelMode::Converted
    );
}

#[test]
fn code_that_asks_for_its_hardware_thread_stays_generic() {
    let result = Optimised::for_gpu(
        OPENMP_OPT,
        &kernel(
            "k",
            "%id = call i32 @__kmpc_get_hardware_thread_id_in_block()\nstore i32 %id, ptr %pointer\ncall void @fork()",
        ),
    );
    assert_eq!(
        result.remarks("OMP121"),
        [("k", "%id = call @__kmpc_get_hardware_thread_id_in_block")]
    );
}

#[test]
fn barriers_stand_only_where_reads_and_writes_alternate() {
    let barriers = |body: &str| {
        Optimised::for_gpu(OPENMP_OPT, &kernel("k", &format!("{body}\ncall void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @region, ptr null, ptr null, i64 0)"))).count("k", "__kmpc_barrier_simple_spmd")
    };
    assert_eq!(
        barriers("store i32 1, ptr %pointer\nstore i32 2, ptr @cell"),
        0
    );
    assert_eq!(
        barriers("%old = load i32, ptr @cell\nstore i32 %old, ptr %pointer"),
        1
    );
    assert_eq!(
        barriers(
            "store i32 1, ptr %pointer\n%new = load i32, ptr @cell\nstore i32 %new, ptr %pointer"
        ),
        2
    );
}

#[test]
fn a_function_that_regions_call_too_is_guarded_in_a_copy() {
    let text = kernel("k", "call void @work()")
        + "define void @work() {
  store i32 1, ptr @cell
  call void @fork()
  ret void
}";
    let result = Optimised::for_gpu(OPENMP_OPT, &text);
    assert_eq!(
        (result.count("k", "work.spmd"), result.count("k", "work")),
        (1, 0)
    );
    let blocks = |name| {
        result.module[result.module.find_function(name).unwrap()]
            .body
            .as_ref()
            .unwrap()
            .blocks()
            .count()
    };
    assert_eq!((blocks("work"), blocks("work.spmd")), (1, 3));
}

#[test]
fn kernels_share_one_guarded_copy_for_each_way_of_calling() {
    const COUNT: usize = 30;
    let link = |index: usize| {
        format!(
            "define void @f{index}(ptr %p) {{\n store i32 1, ptr %p\n call void @f{}(ptr %p)\n ret void\n}}\n",
            index + 1
        )
    };
    let bodies = [
        "call void @f0(ptr %pointer)",
        "%own = alloca i32\n call void @f0(ptr %own)",
        "call void @unknown()\n call void @f0(ptr %pointer)",
    ];
    let kernels = (0..COUNT).map(|index| kernel(&format!("k{index}"), bodies[index % 3]));
    let text = (0..COUNT).map(link).chain(kernels).collect::<String>()
        + &format!("define void @f{COUNT}(ptr %p) {{\n call void @fork()\n ret void\n}}");
    let result = Optimised::for_gpu(OPENMP_OPT, &text);
    for index in 0..COUNT {
        let (name, first) = (format!("k{index}"), format!("k{}", index % 3));
        let mode = [KernelMode::Converted, KernelMode::Generic][index % 3 / 2];
        assert_eq!(result.mode(&name), mode);
        assert_eq!(result.calls(&name), result.calls(&first));
    }
    assert_eq!(
        (result.count("k0", "f0.spmd"), result.count("k2", "f0")),
        (1, 1)
    );
    let copies = result
        .module
        .functions()
        .filter(|&func| result.module.symbol_name(func).contains(".spmd"));
    // A store to a thread's own stack needs no guard.
    assert_eq!(copies.count(), COUNT);
}

#[test]
fn a_shared_variable_gets_static_memory_only_if_a_team_has_one() {
    let sharing = |name: &str, size: u32, rest: &str| {
        format!(
            "define internal void @{name}() {{
  %list = alloca ptr
  %x = call ptr @__kmpc_alloc_shared(i64 {size})
  store ptr %x, ptr %list
  call void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @borrow, ptr null, ptr %list, i64 1)
  {rest}
  call void @__kmpc_free_shared(ptr %x, i64 {size})
  ret void
}}
"
        )
    };
    let text = [
        kernel("k", "call void @small()\ncall void @huge()\ncall void @recursive()\ncall void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @outer, ptr null, ptr null, i64 0)"),
        sharing("small", 4, ""),
        sharing("huge", 100_000, ""),
        sharing("recursive", 4, "call void @recursive()"),
        sharing("nested", 4, ""),
        "define internal void @outer(ptr %t, ptr %b) {\ncall void @nested()\nret void\n}\n".into(),
        "define internal void @borrow(ptr %t, ptr %b, ptr %x) {\nstore i32 1, ptr %x\nret void\n}\n".into(),
    ];
    let result = Optimised::for_gpu(OPENMP_OPT, &text.concat());
    let functions = |code| {
        result
            .remarks(code)
            .into_iter()
            .map(|(function, _)| function)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [
            functions("OMP110"),
            functions("OMP111"),
            functions("OMP112")
        ],
        [vec!["nested"], vec!["small"], vec!["huge", "recursive"]]
    );
}

#[test]
fn queries_fold_where_all_callers_agree() {
    let asking = |name: &str| {
        format!(
            "define internal void @{name}(ptr %t, ptr %b) {{\n%level = call i32 @omp_get_level()\nstore i32 %level, ptr @cell\nret void\n}}\n"
        )
    };
    let start = |name: &str| {
        format!(
            "call void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @{name}, ptr null, ptr null, i64 0)\n"
        )
    };
    let body = start("inside")
        + &start("both")
        + "call void @both(ptr null, ptr null)\n%mode = call i8 @__kmpc_is_spmd_exec_mode()\nstore i8 %mode, ptr %pointer";
    let result = Optimised::for_gpu(
        OPENMP_OPT,
        &[kernel("k", &body), asking("inside"), asking("both")].concat(),
    );
    let mut folded: Vec<_> = result
        .remarks
        .iter()
        .filter(|remark| remark.code == "OMP180")
        .map(|remark| (&*remark.function, &*remark.message))
        .collect();
    folded.sort_unstable();
    assert_eq!(
        folded,
        [
            ("inside", "replaced a call of @omp_get_level with 1"),
            ("k", "replaced a call of @__kmpc_is_spmd_exec_mode with 1")
        ]
    );
}

#[test]
fn equal_queries_are_asked_once() {
    let result = Optimised::for_host(
        "define i32 @f(i1 %choice) {
  br i1 %choice, label %a, label %b
a:
  %first = call i32 @omp_get_thread_num()
  ret i32 %first
b:
  %second = call i32 @omp_get_thread_num()
  %level = call i32 @omp_get_level()
  ret i32 %second
}",
    );
    assert_eq!(result.calls("f"), ["omp_get_thread_num", "omp_get_level"]);
}

#[test]
fn host_regions_are_deleted_or_merged() {
    let fork = |name: &str| {
        format!("call void (ptr, i32, ptr, ...) @__kmpc_fork_call(ptr null, i32 0, ptr @{name})\n")
    };
    let function =
        |name: &str, body: String| format!("define void @{name}() {{\n{body}ret void\n}}\n");
    let text = [
        "define internal void @idle(ptr %t, ptr %b) {\n%seen = load i32, ptr @cell\nret void\n}\n".into(),
        "define internal void @endless(ptr %t, ptr %b) {\nbr label %again\nagain: br label %again\n}\n".into(),
        function("useless", "call void @__kmpc_push_num_threads(ptr null, i32 0, i32 2)\n".to_owned() + &fork("idle")),
        function("hangs", fork("endless")),
        function("adjacent", fork("region").repeat(3)),
        function("apart", fork("region") + "store i32 0, ptr @cell\n" + &fork("region")),
        function("sized", "call void @__kmpc_push_num_threads(ptr null, i32 0, i32 2)\n".to_owned() + &fork("region").repeat(2)),
    ];
    let result = Optimised::for_host(&text.concat());
    assert_eq!(
        ["useless", "hangs", "adjacent", "apart", "sized"]
            .map(|name| result.count(name, "__kmpc_fork_call")),
        [0, 1, 1, 2, 2]
    );
    assert!(result.calls("useless").is_empty());
    assert_eq!(
        result.calls("adjacent.merged"),
        [
            "region",
            "__kmpc_barrier",
            "region",
            "__kmpc_barrier",
            "region"
        ]
    );
}

#[test]
fn a_barrier_before_another_or_the_end_of_a_region_goes() {
    let text = kernel(
        "k",
        "call void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @waits, ptr null, ptr null, i64 0)",
    ) + "define internal void @waits(ptr %t, ptr %b) {
  call void @__kmpc_barrier(ptr null, i32 0)
  call void @__kmpc_barrier(ptr null, i32 0)
  store i32 1, ptr @cell
  call void @__kmpc_barrier(ptr null, i32 0)
  ret void
}";
    assert_eq!(
        Optimised::for_gpu(OPENMP_OPT, &text).count("waits", "__kmpc_barrier"),
        1
    );
}

#[test]
fn a_barrier_stays_where_it_keeps_a_published_local_alive() {
    const BARRIER: &str = "call void @__kmpc_barrier(ptr null, i32 0)";
    let barriers_left = |use_of_local: &str, ending: &str| {
        let text = format!(
            r#"@table = global ptr null
declare void @__kmpc_for_static_init_4(ptr, i32, i32, ptr, ptr, ptr, ptr, i32, i32)
declare void @llvm.lifetime.end.p0(ptr)
define void @publish(ptr %address) {{
  store ptr %address, ptr @table
  ret void
}}
define void @f() {{
  call void (ptr, i32, ptr, ...) @__kmpc_fork_call(ptr null, i32 0, ptr @waits)
  ret void
}}
define internal void @waits(ptr %t, ptr %b) {{
  %local = alloca [4 x i32]
  %part = getelementptr i32, ptr %local, i32 1
  store i32 1, ptr @cell
  {use_of_local}
  {BARRIER}
  {ending}
  ret void
}}"#
        );
        // Code that is only declared may make tasks, which would keep every barrier.
        let mut module = read(&text);
        for name in ["unknown", "serial", "amenable"] {
            module.remove_symbol(module.find_function(name).unwrap());
        }
        module.retarget(ompir::Target::X86_64Linux);
        Optimised::by(OPENMP_OPT, module).count("waits", "__kmpc_barrier")
    };
    let ends = "call void @llvm.lifetime.end.p0(ptr %local)";
    let endings = ["", ends, &format!("{ends}\n{BARRIER}")];
    for private in [
        "store i32 1, ptr %part",
        "call void @__kmpc_for_static_init_4(ptr null, i32 0, i32 34, ptr %part, ptr %part, ptr %part, ptr %part, i32 1, i32 1)",
    ] {
        assert_eq!(endings.map(|ending| barriers_left(private, ending)), [0; 3]);
    }
    for published in [
        "store ptr %part, ptr @table",
        "call void @publish(ptr %local)",
        "%bits = ptrtoint ptr %part to i64\nstore i64 %bits, ptr @table",
        "%old = atomicrmw xchg ptr @table, ptr %part monotonic",
    ] {
        let left = endings.map(|ending| barriers_left(published, ending));
        assert_eq!(left, [1, 1, 2], "{published}");
    }
}

#[test]
fn an_unrelated_kernel_changes_no_code() {
    let first = kernel(
        "first",
        "%old = load i32, ptr %pointer\nstore i32 %old, ptr @cell\ncall void @fork()",
    );
    let second = kernel("second", "%f = load volatile ptr, ptr %pointer\nstore ptr @other, ptr %pointer\ncall void %f(i64 0)")
        + "define internal void @other(i64 %unused) {
  %id = call i32 @__kmpc_get_hardware_thread_id_in_block()
  %x = call ptr @__kmpc_alloc_shared(i64 100000)
  store ptr %x, ptr @elsewhere
  call void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 %id, i32 -1, ptr @other_region, ptr null, ptr null, i64 0)
  call void @__kmpc_free_shared(ptr %x, i64 100000)
  ret void
}
define internal void @other_region(ptr %t, ptr %b) {
  store ptr null, ptr @elsewhere
  ret void
}
@elsewhere = global ptr null";
    let code_of_first = |text: &str| {
        let ptx = Compiler::new(Arch::SM_80)
            .compile(read(text))
            .unwrap()
            .assembly;
        let from_entry = &ptx[ptx.find(".entry first").unwrap()..];
        from_entry[..from_entry.find("\n}").unwrap()].to_owned()
    };
    assert_eq!(code_of_first(&first), code_of_first(&(second + &first)));
}

#[test]
fn what_a_gpu_lacks_is_refused_by_name() {
    let text = kernel("k", "call void @report()")
        + "declare i32 @remove(ptr)\ndefine void @report() noinline {\n%n = call i32 @remove(ptr @cell)\nret void\n}";
    let compiler = Compiler::new(Arch::GFX942).opt_level(OptLevel::O0);
    let error = compiler.compile(read(&text)).unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (
            ErrorKind::Link,
            "@remove is not defined for gfx942; it is reached through @k -> @report -> @remove"
        )
    );
}

#[test]
fn a_runtime_call_of_the_wrong_type_is_an_error() {
    let error = Compiler::new(Arch::SM_80)
        .compile(read(&kernel("k", "call void @__kmpc_barrier(i64 0)")))
        .unwrap_err();
    assert_eq!(
        error.message(),
        "@__kmpc_barrier must be called as void (ptr, i32)"
    );
}

#[test]
fn a_region_that_is_chosen_at_run_time_may_be_at_any_level() {
    let body = "%f = select i1 %choice, ptr @asks, ptr @region
call void @__kmpc_parallel_51(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr %f, ptr null, ptr null, i64 0)
call void @asks(ptr null, ptr null)";
    let text = kernel("k", body)
        + "define internal void @asks(ptr %t, ptr %b) {\n%level = call i32 @omp_get_level()\nstore i32 %level, ptr @cell\nret void\n}";
    assert_eq!(
        Optimised::for_gpu(OPENMP_OPT_IMAGE, &text).count("asks", "omp_get_level"),
        1
    );
    Compiler::new(Arch::GFX942).compile(read(&text)).unwrap();
}

#[test]
fn a_callee_may_be_in_another_address_space() {
    let text = kernel("k", "%f = load ptr addrspace(1), ptr %pointer\ncall addrspace(1) void %f()")
        + "@table = constant [2 x ptr addrspace(1)] [ptr addrspace(1) addrspacecast (ptr @fork to ptr addrspace(1)), ptr addrspace(1) addrspacecast (ptr @other to ptr addrspace(1))]
define internal void @other() {\nret void\n}";
    let result = Optimised::for_gpu(OPENMP_OPT_IMAGE, &text);
    assert_eq!(
        ["fork", "other", "*"].map(|callee| result.count("k", callee)),
        [1, 1, 0]
    );
}
