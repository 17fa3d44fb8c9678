//! Work on many functions at once. With the feature `parallel` it is spread over the machine's
//! cores; the results are the same, and in the same order, either way.

use ompir_ir::{Body, Func, Module};

/// Applies `work` to each of `items`, which hold about `instructions` instructions in all.
pub fn map<T: Send, R: Send>(
    items: Vec<T>,
    instructions: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    match thread_count(items.len(), instructions) {
        0 | 1 => items.into_iter().map(work).collect(),
        threads => map_on_threads(items, threads, work),
    }
}

/// Applies `work` to each function that has a body, in the module's order.
pub fn map_bodies<'m, R: Send>(
    module: &'m Module,
    work: impl Fn(Func, &'m Body) -> R + Sync,
) -> Vec<R> {
    let bodies: Vec<_> = module.bodies().collect();
    let instructions = bodies.iter().map(|(_, body)| body.inst_capacity()).sum();
    map(bodies, instructions, |(func, body)| work(func, body))
}

/// Lends the body of each of `funcs` to `edit`, beside the module, where all of those bodies are
/// empty meanwhile. Declarations are skipped.
pub fn edit_bodies<R: Send>(
    module: &mut Module,
    funcs: &[Func],
    edit: impl Fn(&mut Body, &Module, Func) -> R + Sync,
) -> Vec<R> {
    let take = |&func: &Func| Some((func, std::mem::take(module[func].body.as_mut()?)));
    let mut bodies: Vec<(Func, Body)> = funcs.iter().filter_map(take).collect();
    let instructions = bodies.iter().map(|(_, body)| body.inst_capacity()).sum();
    let results = map(bodies.iter_mut().collect(), instructions, |(func, body)| {
        edit(body, module, *func)
    });
    for (func, body) in bodies {
        module[func].body = Some(body);
    }
    results
}

fn thread_count(items: usize, instructions: usize) -> usize {
    /// Less work than this does not repay starting a thread.
    const INSTRUCTIONS_PER_THREAD: usize = 2000;
    let useful = items.min(instructions / INSTRUCTIONS_PER_THREAD);
    if cfg!(feature = "parallel") && useful > 1 {
        std::thread::available_parallelism().map_or(1, |cores| useful.min(cores.get()))
    } else {
        1
    }
}

fn map_on_threads<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let queue = std::sync::Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let drain = || {
        std::iter::from_fn(next)
            .map(|(index, item)| (index, work(item)))
            .collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        // A thread that the system refuses leaves its share to the others.
        let others: Vec<_> = (1..threads)
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, drain).ok())
            .collect();
        let mut results = drain();
        for other in others {
            results.extend(
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_the_order_of_the_items() {
        let squares = super::map_on_threads((0..1000_u64).collect(), 3, |item| item * item);
        assert!(squares.into_iter().eq((0..1000).map(|item| item * item)));
    }
}
