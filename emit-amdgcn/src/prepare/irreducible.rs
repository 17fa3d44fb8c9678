//! Turns a cycle with several entries into a loop whose header dispatches to them.
//!
//! Whatever strictly dominates one entry of a cycle dominates them all, so only phis need moving.

use cranelift_entity::SecondaryMap;
use ompir_ir::{Block, Body, Builder, Cfg, Editor, IntPredicate, Module, Type, Value};

/// Repairs the outermost cycles that need it. Those inside them may still have several entries.
pub(super) fn give_cycles_one_entry(body: &mut Body, module: &Module, cfg: &Cfg) {
    // Each region is a list of blocks in reverse postorder, and has a number that its blocks carry.
    let mut region_of: SecondaryMap<Block, usize> = SecondaryMap::new();
    let mut regions = vec![(0, cfg.reverse_postorder().to_vec())];
    let mut count = 0;
    while let Some((region, blocks)) = regions.pop() {
        // Kosaraju: walking backwards from each block in turn finds its strongly connected component.
        for root in blocks {
            if region_of[root] != region {
                continue;
            }
            count += 1;
            region_of[root] = count;
            let mut component = vec![root];
            let mut next = 0;
            while let Some(&block) = component.get(next) {
                for &pred in cfg.predecessors(block) {
                    if region_of[pred] == region {
                        region_of[pred] = count;
                        component.push(pred);
                    }
                }
                next += 1;
            }
            component.sort_by_key(|&block| cfg.position(block));
            let is_entry = |block: &Block| {
                cfg.predecessors(*block)
                    .iter()
                    .any(|&pred| region_of[pred] != count)
            };
            let entries: Vec<Block> = component.iter().copied().filter(is_entry).collect();
            if entries.len() > 1 {
                dispatch_to(body, module, cfg, &entries);
            } else if component.len() > 1 {
                region_of[root] = usize::MAX;
                regions.push((count, component));
            }
        }
    }
}

fn dispatch_to(body: &mut Body, module: &Module, cfg: &Cfg, entries: &[Block]) {
    let header = body.append_new_block(None);
    let selector = body.prepend_phi(header, Type::I32);
    let mut arrivals = Vec::new();
    for (number, &entry) in entries.iter().enumerate() {
        for &pred in cfg.predecessors(entry) {
            let edge = body.split_edge(pred, entry);
            if let Some(branch) = body.terminator(edge) {
                body.replace_block_operand(branch, entry, header);
            }
            body.push_entry(selector, module.const_int(Type::I32, number as i128), edge);
            arrivals.push((edge, entry));
        }
    }
    for &entry in entries {
        for phi in body.phi_list(entry) {
            for &(edge, _) in arrivals.iter().filter(|arrival| arrival.1 != entry) {
                body.push_entry(phi, module.const_undef(body.ty(phi)), edge);
            }
            body.unplace(phi);
            body.prepend_inst(phi, header);
        }
    }

    let mut editor = Editor::at_end(module, body, header);
    for (number, &entry) in entries[..entries.len() - 1].iter().enumerate() {
        let is_last_test = number + 2 == entries.len();
        let otherwise = if is_last_test {
            entries[number + 1]
        } else {
            editor.body.append_new_block(None)
        };
        let number = editor.int(Type::I32, number as i128);
        let is_chosen = editor.icmp(IntPredicate::Eq, Value::from(selector), number);
        editor.cond_br(is_chosen, entry, otherwise);
        editor = Editor::at_end(module, editor.body, otherwise);
    }
}
