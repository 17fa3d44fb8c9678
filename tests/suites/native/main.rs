//! Host code that is compiled in this process does what clang's does, or is refused by name.

mod loading;
mod programs;
mod refusals;

fn main() {
    let trials = [programs::trials(), refusals::trials(), loading::trials()];
    ompir_harness::run_trials(trials.into_iter().flatten().collect());
}
