//! If-conversion: short arms run unconditionally, and selects choose between their results.

use ompir_ir::{Block, Body, Builder, Cfg, Editor, Inst, Module, Op, Value};

use super::edges::{MAX_PREDECESSORS, make_choice, make_jump};
use crate::{cost, edit};

/// What may be run needlessly to save a branch. A divergent one costs a GPU several instructions.
fn budget(module: &Module) -> u32 {
    if module.is_for_gpu() { 8 } else { 4 }
}

pub(super) fn run(body: &mut Body, module: &Module, cfg: &Cfg) -> bool {
    let mut is_changed = false;
    for &head in cfg.reverse_postorder().iter().rev() {
        let Some(branch) = body.ending(head, Op::CondBr) else {
            continue;
        };
        let targets = [0, 1].map(|side| body.block_operands(branch)[side]);
        let mut diamond = Diamond {
            body,
            module,
            cfg,
            head,
            branch,
            targets,
        };
        is_changed |= diamond
            .select()
            .or_else(|| diamond.combine(0))
            .or_else(|| diamond.combine(1))
            .is_some();
    }
    is_changed
}

struct Diamond<'a> {
    body: &'a mut Body,
    module: &'a Module,
    cfg: &'a Cfg,
    head: Block,
    branch: Inst,
    targets: [Block; 2],
}

impl Diamond<'_> {
    /// The terminator of `arm` and the cost of the rest, if only the head leads there and it may
    /// run unconditionally.
    fn arm(&self, arm: Block) -> Option<(Inst, u32)> {
        let terminator = self
            .body
            .last_inst(arm)
            .filter(|_| self.cfg.predecessors(arm) == [self.head] && arm != self.head)?;
        let mut total = 0;
        for inst in self
            .body
            .insts(arm)
            .take_while(|&inst| inst != terminator)
            .filter(|&inst| !edit::is_debug_record(self.body, inst))
        {
            total += cost::of(self.body, self.module, inst);
            if total > budget(self.module) || !self.body.effects(self.module, inst).is_empty() {
                return None;
            }
        }
        Some((terminator, total))
    }

    /// The cost of the selects that make the phis of `join` the same from both `sources`.
    fn select_cost(&self, join: Block, sources: [Block; 2]) -> Option<u32> {
        if self.cfg.predecessors(join).len() > MAX_PREDECESSORS {
            return None;
        }
        let differs = |&phi: &Inst| {
            self.body.phi_value(phi, sources[0]) != self.body.phi_value(phi, sources[1])
        };
        Some(self.body.phis(join).filter(differs).count() as u32)
    }

    /// Both ways meet again at once.
    fn select(&mut self) -> Option<()> {
        let [left, right] = self.targets.map(|target| match self.arm(target) {
            Some((jump, cost)) if self.body.op(jump) == Op::Br => {
                (target, self.body.block_operands(jump)[0], cost)
            }
            _ => (self.head, target, 0),
        });
        let (sources, join) = ([left.0, right.0], left.1);
        if right.1 != join
            || left.0 == right.0
            || left.2 + right.2 + self.select_cost(join, sources)? / 2 > budget(self.module)
        {
            return None;
        }
        for arm in sources {
            if arm != self.head {
                self.hoist(arm);
            }
        }
        self.merge_entries(join, sources);
        make_jump(self.body, self.module, self.branch, join);
        Some(())
    }

    /// The arm on `side` is a second test that shares a destination with the first.
    fn combine(&mut self, side: usize) -> Option<()> {
        let (arm, shared) = (self.targets[side], self.targets[1 - side]);
        let (second, cost) = self
            .arm(arm)
            .filter(|&(second, _)| self.body.op(second) == Op::CondBr)?;
        let shared_side = self
            .body
            .block_operands(second)
            .iter()
            .position(|&target| target == shared)?;
        let other = self.body.block_operands(second)[1 - shared_side];
        let mut sources = [self.head; 2];
        sources[side] = arm;
        let is_narrow = self.cfg.predecessors(other).len() <= MAX_PREDECESSORS;
        if other == shared
            || !is_narrow
            || cost + self.select_cost(shared, sources)? > budget(self.module) / 2
        {
            return None;
        }
        self.hoist(arm);
        self.merge_entries(shared, sources);
        self.body.rename_predecessor(other, arm, self.head);
        // The head goes where the second test says if it takes the arm, and else to `shared`.
        let mut outcomes: [Value; 2] = [self.module.const_bool(shared_side == 0).into(); 2];
        outcomes[side] = self.body.operand(second, 0);
        let first = self.body.operand(self.branch, 0);
        let condition = Editor::before(self.module, self.body, self.branch).select(
            first,
            outcomes[0],
            outcomes[1],
        );
        let targets = [0, 1].map(|side| self.body.block_operands(second)[side]);
        self.body.details_mut(self.branch).metadata = self.body.details(second).metadata;
        make_choice(self.body, self.module, self.branch, condition, targets);
        Some(())
    }

    fn hoist(&mut self, arm: Block) {
        while let Some(inst) = self
            .body
            .first_inst(arm)
            .filter(|&inst| !self.body.op(inst).is_terminator())
        {
            if edit::is_debug_record(self.body, inst) {
                edit::displace_record(self.body, self.module, inst, self.branch);
            } else {
                edit::prepare_to_speculate(self.body, self.module, inst);
                self.body.insert_before(inst, self.branch);
            }
        }
    }

    /// Gives the phis of `join` one entry for the head instead of those for `sources`, which
    /// are the ways taken when the condition holds and when it does not.
    fn merge_entries(&mut self, join: Block, sources: [Block; 2]) {
        let condition = self.body.operand(self.branch, 0);
        for phi in self.body.phi_list(join) {
            let [Some(if_true), Some(if_false)] =
                sources.map(|source| self.body.phi_value(phi, source))
            else {
                continue;
            };
            let mut editor = Editor::before(self.module, self.body, self.branch);
            let value = if if_true == if_false {
                if_true
            } else {
                editor.select(condition, if_true, if_false)
            };
            self.body
                .retain_phi_entries(phi, |source, _| !sources.contains(&source));
            self.body.push_entry(phi, value, self.head);
        }
    }
}
