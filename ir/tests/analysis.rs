//! The flow analyses against their definitions, on random graphs.

use ompir_ir::{Block, Body, Dominators, Op, Type};

fn random_body(random: &mut fastrand::Rng) -> (Body, Vec<Block>) {
    let mut body = Body::new(&[]);
    let blocks: Vec<Block> = (0..random.usize(2..14))
        .map(|_| body.append_new_block(None))
        .collect();
    for &block in &blocks {
        let targets: Vec<Block> = (0..random.usize(0..4))
            .map(|_| blocks[random.usize(1..blocks.len())])
            .collect();
        let end = body.create_inst(Op::Switch, Type::VOID, &[], &targets);
        body.append_inst(end, block);
    }
    (body, blocks)
}

/// The blocks on paths from `start` that do not enter `avoided`.
fn reached(body: &Body, start: Block, avoided: Option<Block>) -> Vec<Block> {
    let (mut seen, mut pending) = (Vec::new(), vec![start]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !seen.contains(&block) {
            seen.push(block);
            pending.extend(body.successors(block));
        }
    }
    seen
}

#[test]
fn analyses_match_their_definitions() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let (body, blocks) = random_body(&mut random);
        let cfg = body.cfg();
        let (dominators, post_dominators) = (cfg.dominators(), Dominators::post(&cfg));
        let loops = cfg.loops();
        let live = reached(&body, blocks[0], None);
        let exits_from = |start, avoided| {
            reached(&body, start, avoided)
                .iter()
                .any(|&block| body.successors(block).is_empty())
        };
        let always_ends = live.iter().all(|&block| exits_from(block, None));
        for &a in &live {
            let without_a = reached(&body, blocks[0], Some(a));
            let latches: Vec<Block> = live
                .iter()
                .copied()
                .filter(|b| !without_a.contains(b) && body.successors(*b).contains(&a))
                .collect();
            assert_eq!(loops.headed_by(a).is_some(), !latches.is_empty());
            for &b in &live {
                assert_eq!(dominators.dominates(a, b), !without_a.contains(&b));
                if always_ends {
                    assert_eq!(post_dominators.dominates(a, b), !exits_from(b, Some(a)));
                }
                if let Some(found) = loops.headed_by(a) {
                    let is_inside = a == b
                        || reached(&body, b, Some(a))
                            .iter()
                            .any(|block| latches.contains(block));
                    assert_eq!(loops.contains(found, b), is_inside);
                    assert_eq!(loops.blocks(found).contains(&b), is_inside);
                }
            }
        }
    }
}
