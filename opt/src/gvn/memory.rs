//! What memory is known to hold, for the removal of redundant loads and stores.
//!
//! Each point of the function has a state of memory, named by the last write or the last join
//! before it. An earlier access tells what an address holds if no write between its state and
//! the current one may alias it. That search has a budget, which keeps the pass linear.

use cranelift_entity::SecondaryMap;
use ompir_ir::{
    Block, Body, Builder, Cfg, Dominators, Editor, Effects, Func, Inst, Module, Op, PassBuilder,
    Value,
};
use smallvec::SmallVec;

use crate::alias::{Aliases, Location};
use crate::edit;
use crate::scoped::ScopedMap;

/// How many writes and joins one search may pass.
const BUDGET: usize = 96;

/// How many it may pass once the searches of a function have used up their common fuel.
const MIN_BUDGET: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum State {
    #[default]
    Entry,
    After(Inst),
    Join(Block),
}

/// A load or store, and the state of memory just after it.
#[derive(Clone, Copy)]
struct Witness {
    access: Inst,
    state: State,
}

pub(super) struct KnownMemory<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    aliases: Aliases<'a>,
    /// The state before each write.
    before: SecondaryMap<Inst, Option<State>>,
    at_start: SecondaryMap<Block, State>,
    at_end: SecondaryMap<Block, State>,
    /// By base and offset.
    witnesses: ScopedMap<(Value, i64), Witness>,
    current: State,
    /// How many more steps all searches may take.
    fuel: usize,
}

impl<'a> KnownMemory<'a> {
    pub(super) fn new(
        body: &Body,
        module: &'a Module,
        func: Func,
        cfg: &'a Cfg,
        dominators: &'a Dominators,
    ) -> Self {
        let mut before = body.inst_table();
        let (mut at_start, mut at_end) = (body.block_table(), body.block_table::<State>());
        for &block in cfg.reverse_postorder() {
            let state_after =
                |&source: &Block| (!cfg.is_back_edge(source, block)).then(|| at_end[source]);
            let mut states = cfg.predecessors(block).iter().map(state_after);
            let first = states.next().unwrap_or(Some(State::Entry));
            let mut state = first
                .filter(|_| states.all(|other| other == first))
                .unwrap_or(State::Join(block));
            at_start[block] = state;
            for write in body
                .insts(block)
                .filter(|&inst| body.effects(module, inst).contains(Effects::WRITES))
            {
                before[write] = Some(std::mem::replace(&mut state, State::After(write)));
            }
            at_end[block] = state;
        }
        let (aliases, witnesses) = (Aliases::new(module, func), ScopedMap::new());
        Self {
            module,
            cfg,
            dominators,
            aliases,
            before,
            at_start,
            at_end,
            witnesses,
            current: State::Entry,
            fuel: 64 * BUDGET + 4 * body.inst_capacity(),
        }
    }

    pub(super) fn enter(&mut self, block: Block) {
        self.witnesses.enter(self.dominators, block);
        self.current = self.at_start[block];
    }

    /// Takes note of `inst`, and removes it or an earlier store if that is redundant.
    pub(super) fn visit(&mut self, body: &mut Body, inst: Inst) {
        let state = self.current;
        if self.before[inst].is_some() {
            self.current = State::After(inst);
        }
        let is_plain = body
            .op(inst)
            .access()
            .is_some_and(|access| access.is_plain());
        let Some(location) = is_plain
            .then(|| self.aliases.location(body, inst))
            .flatten()
        else {
            return;
        };
        let key = (location.address.base, location.address.offset);
        let witness = self
            .witnesses
            .get(key)
            .filter(|witness| body.block_of(witness.access).is_some());
        let is_removed = witness.is_some_and(|witness| match body.op(inst) {
            Op::Load(_) => self.forward(body, inst, location, witness, state),
            _ => self.remove_needless_store(body, inst, location, witness, state),
        });
        if !is_removed {
            self.witnesses.insert(
                key,
                Witness {
                    access: inst,
                    state: self.current,
                },
            );
        }
    }

    fn forward(
        &mut self,
        body: &mut Body,
        load: Inst,
        location: Location,
        witness: Witness,
        state: State,
    ) -> bool {
        let value = contents(body, witness.access);
        let (held, wanted) = (body.value_type(self.module, value), body.ty(load));
        let fills_its_bytes = |ty| edit::fills_its_bytes(self.module, ty);
        let holds = || {
            self.module.bits_of(held) >= self.module.bits_of(wanted)
                && self.module.bits_of(held) <= Some(64)
        };
        let is_convertible =
            held == wanted || fills_its_bytes(held) && fills_its_bytes(wanted) && holds();
        if !is_convertible
            || !(self.aliases.is_invariant(body, load, location)
                || self.is_unchanged(body, location, witness.state, state))
        {
            return false;
        }
        if value == witness.access.into() {
            edit::weaken_to_match(body, self.module, witness.access, load);
        }
        let mut editor = Editor::before(self.module, body, load);
        let [held_bytes, wanted_bytes] = [held, wanted].map(|ty| self.module.store_size_of(ty));
        let value = match edit::bit_position(self.module, 0..wanted_bytes, 0..held_bytes) {
            0 => value,
            position => {
                let bits = editor.as_bits(value);
                editor.lshr(bits, position)
            }
        };
        let value = editor.reinterpret(value, wanted);
        editor.replace(load, value);
        true
    }

    /// Removes `store` if it changes nothing, or else an earlier one that it hides. Says whether
    /// `store` went.
    fn remove_needless_store(
        &mut self,
        body: &mut Body,
        store: Inst,
        location: Location,
        witness: Witness,
        state: State,
    ) -> bool {
        let earlier = witness.access;
        let Some(hidden) = self
            .aliases
            .location(body, earlier)
            .filter(|hidden| hidden.size <= location.size)
        else {
            return false;
        };
        if contents(body, earlier) == body.operand(store, 0)
            && self.aliases.keeps_type(hidden, location)
            && self.is_unchanged(body, location, witness.state, state)
        {
            body.remove_inst(store);
            return true;
        }
        if matches!(body.op(earlier), Op::Store(_))
            && body.block_of(earlier) == body.block_of(store)
        {
            let mut may_observe = |inst| {
                body.effects(self.module, inst)
                    .contains(Effects::OBSERVABLE)
                    || self.aliases.may_read(body, inst, hidden)
            };
            let next = (body.insts_after(earlier).take(BUDGET))
                .find(|&inst| inst == store || may_observe(inst));
            if next == Some(store) {
                body.remove_inst(earlier);
            }
        }
        false
    }

    /// Whether `location` is the same in `state` as in `earlier`, which dominates it.
    fn is_unchanged(
        &mut self,
        body: &Body,
        location: Location,
        earlier: State,
        state: State,
    ) -> bool {
        let mut seen = SmallVec::<[State; 16]>::new();
        let mut pending: SmallVec<[State; 16]> = smallvec::smallvec![state];
        for _ in 0..BUDGET.min(MIN_BUDGET + self.fuel) {
            self.fuel = self.fuel.saturating_sub(1);
            match pending.pop() {
                None => return true,
                Some(state) if state == earlier || seen.contains(&state) => {}
                Some(State::Entry) => return false,
                Some(state @ State::After(write)) => {
                    if body.block_of(write).is_some()
                        && self.aliases.may_write(body, write, location)
                    {
                        return false;
                    }
                    if !pending.is_empty() {
                        seen.push(state);
                    }
                    pending.extend(self.before[write]);
                }
                Some(state @ State::Join(block)) => {
                    seen.push(state);
                    pending.extend(
                        self.cfg
                            .predecessors(block)
                            .iter()
                            .take(BUDGET)
                            .map(|&source| self.at_end[source]),
                    );
                }
            }
        }
        false
    }
}

/// What memory holds just after the load or store `access`.
fn contents(body: &Body, access: Inst) -> Value {
    match body.op(access) {
        Op::Store(_) => body.operand(access, 0),
        _ => access.into(),
    }
}
