//! Waits that could stall an AMD wave for ever are refused there, and only there.

use ompir_harness::offload::Build;
use ompir_harness::{Outcome, tempdir};

/// A name, the body of the recursive function `deep`, that of the region, and what the error says.
pub(crate) type Case = (&'static str, &'static str, &'static str, &'static str);

pub(crate) const CASES: [Case; 4] = [
    (
        "polling_recursion",
        "POLL",
        "deep(shared, 3);",
        "@deep polls for what another thread does, in a function that is recursive",
    ),
    (
        "polling_nested_region",
        "",
        "_Pragma(\"omp parallel\") POLL",
        "polls for what another thread does, in a nested parallel region",
    ),
    (
        "lock_out_of_recursion",
        "omp_set_lock(&shared->locks[depth]);",
        "deep(shared, 3); for (int i = 0; i <= 3; i++) omp_unset_lock(&shared->locks[i]);",
        "@deep may leave with a lock",
    ),
    (
        "lock_around_recursion",
        "omp_set_lock(shared->locks + 1); omp_unset_lock(shared->locks + 1);",
        "omp_lock_t *own = shared->locks + omp_get_thread_num() % 2;
         omp_set_lock(own); if (own == shared->locks) deep(shared, 3); omp_unset_lock(own);",
        "while a neighbouring thread may hold a lock",
    ),
];

pub(crate) fn is_refused((_, deep, region, message): Case) -> Outcome {
    let directory = tempdir()?;
    let source = directory.path().join("hidden.c");
    let text = format!(
        "#include <omp.h>
#define POLL while (!shared->flag) {{}}
typedef struct {{ omp_lock_t locks[4]; volatile int flag; }} Shared;
static void deep(Shared *shared, int depth) {{
  if (depth) deep(shared, depth - 1);
  {deep}
}}
void run(Shared *shared) {{
#pragma omp target parallel
  {{ {region} }}
}}"
    );
    std::fs::write(&source, text)?;
    Build::new(&source, "sm_80", directory.path()).assembly()?;
    let refusal = Build::new(&source, "gfx942", directory.path()).assembly();
    let refusal = refusal.err().ok_or("it compiles for AMD")?;
    let said = refusal.message().unwrap_or_default();
    assert!(said.contains(message), "{said}");
    Ok(())
}
