//! What each kernel is known to need before it runs: stack, and static shared memory.

use super::Loader;
use crate::ptx::instruction::{Op, Operand, same_shape};
use crate::ptx::module::{Body, FRAME_GAP, Function, window};

impl Loader<'_> {
    /// Like `ptxas`, counts only a kernel's own frame if it leads to any recursion.
    pub(super) fn measure_needs(&mut self) {
        let functions = self.module.functions.iter();
        let callees: Vec<_> = functions.map(|function| self.callees(function)).collect();
        let mut seen = vec![false; callees.len()];
        let callees_first: Vec<_> = (0..callees.len())
            .flat_map(|root| postorder(&callees, root, &mut seen))
            .collect();
        let mut meets_recursion = on_cycles(&callees, &callees_first);

        let (functions, shared) = (&mut self.module.functions, &self.module.shared);
        for &index in &callees_first {
            meets_recursion[index] |= callees[index].iter().any(|&f| meets_recursion[f]);
            let known = callees[index].iter().map(|&f| functions[f].known_stack);
            let deepest = known.max().filter(|_| !meets_recursion[index]).unwrap_or(0);
            let function = &mut functions[index];
            let frame = u64::from(FRAME_GAP + function.frame_size);
            let padding = u64::from(function.frame_align - FRAME_GAP);
            function.known_stack = frame.next_multiple_of(FRAME_GAP.into()) + padding + deepest;
        }

        seen.fill(false);
        for kernel in 0..functions.len() {
            if !functions[kernel].is_kernel {
                continue;
            }
            let mut variables = Vec::new();
            for index in postorder(&callees, kernel, &mut seen) {
                seen[index] = false;
                variables.extend_from_slice(&functions[index].shared_variables);
            }
            variables.sort_unstable();
            variables.dedup();
            functions[kernel].shared_bytes = variables.iter().map(|&v| shared[v].size as u64).sum();
        }
    }

    /// A call through a pointer may reach any function of its shape whose address is taken.
    fn callees(&self, function: &Function) -> Vec<usize> {
        let Body::Code(start) = function.body else {
            return Vec::new();
        };
        let mut callees = Vec::new();
        for instruction in &self.module.code[start as usize..function.end as usize] {
            let Op::Call(call) = &instruction.op else {
                continue;
            };
            if let Operand::Immediate(address) = call.callee {
                let index = window::function_at(address);
                callees.extend(index.filter(|&index| index < self.module.functions.len()));
                continue;
            }
            callees.extend(self.addressed_functions.iter().filter(|&&index| {
                let callee = &self.module.functions[index];
                !callee.is_kernel
                    && same_shape(&call.arguments, &callee.parameters)
                    && same_shape(&call.results, &callee.results)
            }));
        }
        callees.sort_unstable();
        callees.dedup();
        callees
    }
}

/// The nodes that `root` reaches and that have not been `seen`, each after those it leads to.
fn postorder(edges: &[Vec<usize>], root: usize, seen: &mut [bool]) -> Vec<usize> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    if !std::mem::replace(&mut seen[root], true) {
        path.push((root, edges[root].iter()));
    }
    while let Some((node, rest)) = path.last_mut() {
        if let Some(&next) = rest.find(|&&next| !seen[next]) {
            seen[next] = true;
            path.push((next, edges[next].iter()));
        } else {
            order.push(*node);
            path.pop();
        }
    }
    order
}

/// Kosaraju's algorithm, given all nodes in postorder.
fn on_cycles(edges: &[Vec<usize>], order: &[usize]) -> Vec<bool> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    let (mut seen, mut is_on_cycle) = (vec![false; edges.len()], vec![false; edges.len()]);
    for &root in order.iter().rev() {
        let component = postorder(&reversed, root, &mut seen);
        for &node in &component {
            is_on_cycle[node] = component.len() > 1 || edges[node].contains(&node);
        }
    }
    is_on_cycle
}
