//! The host finds a variable under the name of an exported alias.

use ompir_harness::{Outcome, Trial};
use ompir_simulator::Launch;

use crate::route::Route;

/// No code uses `@unused`. The host does not register `@spare`, so `@named` can keep its own name.
const SOURCE: &str = r#"
@counter = internal global i32 5
@step = internal alias i32, ptr @counter
@exported = protected alias i32, ptr @step
@quiet = internal global i32 7
@unused = protected alias i32, ptr @quiet
@named = protected global i32 30
@spare = protected alias i32, ptr @named
define ptx_kernel void @k() {
  %old = load i32, ptr @counter
  %amount = load i32, ptr @spare
  %new = add i32 %old, %amount
  store i32 %new, ptr @counter
  ret void
}
!omp_offload.info = !{!0, !1, !2}
!0 = !{i32 1, !"exported", i32 0, i32 0}
!1 = !{i32 1, !"unused", i32 0, i32 1}
!2 = !{i32 1, !"named", i32 0, i32 2}"#;

fn exported(route: Route) -> Outcome {
    let mut device = route.load(ompir::read(SOURCE)?)?;
    device.launch("k", &Launch::new(1, 1))?;
    for (name, wanted) in [("exported", 35), ("unused", 7), ("named", 30)] {
        let address = device.global(name)?.address;
        assert_eq!(device.download::<u32>(address, 1)?, [wanted], "{name}");
    }
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let routes = Route::OURS.into_iter().chain(Route::through_llc());
    routes
        .map(|route| route.trial("aliases::exported", exported))
        .collect()
}
