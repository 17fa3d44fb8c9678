//! Keeping the locals that a front end has described visible inside regions.
//!
//! A region shows those that it uses, as with clang: capturing any other would change what the
//! program maps and copies.

use hashbrown::{HashMap, HashSet};
use ompir_ir::{Body, Builder, Inst, Local, ModuleBuilder, Op, SourceLoc, Type, Value};
use smallvec::SmallVec;

use super::{Binding, Fragment, Mark, OmpBuilder};

/// The records of a function's locals, by what holds each.
#[derive(Debug)]
pub(super) struct Described {
    records: HashMap<Value, SmallVec<[Inst; 1]>>,
    /// How far the body has been searched.
    searched: Mark,
}

impl Described {
    pub(super) fn new(body: &Body) -> Self {
        Self {
            records: HashMap::new(),
            searched: Mark::at_end_of(body),
        }
    }
}

/// A local from outside a region.
#[derive(Clone, Copy)]
pub(super) struct Visible {
    /// What holds it out there.
    pub(super) outer: Value,
    local: Local,
    loc: Option<SourceLoc>,
    record: Inst,
}

impl OmpBuilder<'_> {
    fn find_new_records(&mut self) {
        for inst in self.insts_since(self.described.searched) {
            if let (Op::DebugRecord(..), &[holder]) = (self.body.op(inst), self.body.operands(inst))
            {
                self.described.records.entry(holder).or_default().push(inst);
            }
        }
        self.described.searched = self.mark();
    }

    fn locals_in(&self, outer: Value) -> impl Iterator<Item = Visible> {
        let records = self.described.records.get(&outer).into_iter().flatten();
        // A record may since have moved to an outlined function, or been bound to a copy.
        let current = records.filter(move |&&record| self.body.operands(record) == [outer]);
        current.filter_map(move |&record| {
            Some(Visible {
                outer,
                local: self.module().local_of(self.body.op(record))?,
                loc: self.body.details(record).loc,
                record,
            })
        })
    }

    /// The locals from outside `fragment` that it uses.
    pub(super) fn locals_used_by(&mut self, fragment: &Fragment) -> Vec<Visible> {
        self.find_new_records();
        if self.described.records.is_empty() {
            return Vec::new();
        }
        let mut seen = HashSet::new();
        let insts = self.body.insts_of(&fragment.blocks);
        let operands = insts.flat_map(|inst| self.body.operands(inst));
        let used = operands.filter(|&&operand| seen.insert(operand));
        used.flat_map(|&operand| self.locals_in(operand))
            .filter(|visible| visible.record < fragment.thread_id)
            .collect()
    }

    /// Says that `inner` holds `visible` in this outlined function, whose prologue has just ended.
    pub(super) fn show_captured(&mut self, visible: Visible, inner: Value) {
        let record = self.emit_record(visible, inner);
        self.body.details_mut(record).loc = visible.loc;
    }

    /// Runs `code` in a scope where each local among the originals of `bindings` is its copy.
    pub(super) fn showing_copies<R>(
        &mut self,
        bindings: &[Binding],
        code: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.find_new_records();
        let private = bindings.iter().filter(|bound| bound.copy != bound.original);
        let copies: Vec<(Visible, Value)> = private
            .flat_map(|bound| {
                self.locals_in(bound.original)
                    .map(|local| (local, bound.copy))
            })
            .collect();
        if copies.is_empty() {
            return code(self);
        }
        self.debug_scope(|b| {
            for (visible, copy) in copies {
                b.emit_record(visible, copy);
            }
            code(b)
        })
    }

    fn emit_record(&mut self, visible: Visible, holder: Value) -> Inst {
        let local = Local {
            param: None,
            ..visible.local
        };
        let op = self.program.module.add_local(local);
        self.emit(op, Type::VOID, &[holder], &[])
    }
}
