//! What calls do with the addresses that they are given.

use ompir_ir::{AttributeFlag, AttributePlace, Func, Inst, Op, RuntimeCall, RuntimeEffect, Value};
use smallvec::SmallVec;

use super::Facts;
use super::flow::Flow;
use super::pointers::{Offset, Pointer, Pointers};
use crate::abi::fortran;
use crate::abi::region::{self, THREAD_PARAMS};
use crate::common::as_function;
use crate::optimise::callees::Callee;
use crate::optimise::optimiser::World;

type Arguments = SmallVec<[Pointers; 8]>;

/// Which threads run a callee.
#[derive(Clone, Copy)]
enum Runner {
    Caller,
    /// Those of the region that it is.
    Team,
}

impl Flow<'_, '_> {
    pub(super) fn call(&mut self, call: Inst) -> Pointers {
        let (module, body) = (self.module, self.body);
        let (callee, values) = (body.operand(call, 0), body.call_arguments(call));
        if let Some(runtime) = module.runtime_callee(body, call) {
            return self.runtime_call(call, runtime, values);
        }
        match as_function(module, callee) {
            Some(func) if module.is_declaration(func) => self.library_call(call, func, values),
            _ => {
                let arguments: Arguments = values.iter().map(|&value| self.of(value)).collect();
                self.run(call, callee, &arguments, Runner::Caller)
            }
        }
    }

    /// Does what the functions that `callee` may be do with `arguments`.
    fn run(
        &mut self,
        call: Inst,
        callee: Value,
        arguments: &[Pointers],
        runner: Runner,
    ) -> Pointers {
        let (module, body) = (self.module, self.body);
        let written = self.writing(call);
        let is_last_act = body
            .next_inst(call)
            .is_some_and(|next| body.op(next) == Op::Ret);
        let as_seen = |facts: Facts| {
            let mut seen = facts - Facts::WRITTEN - Facts::COMBINED;
            seen.set(written, facts.intersects(Facts::WRITTEN | Facts::COMBINED));
            match runner {
                Runner::Team if facts.contains(Facts::WRITTEN) => seen | Facts::WRITTEN_BY_TEAM,
                Runner::Caller if is_last_act => facts,
                _ => seen,
            }
        };
        let mut result = Pointers::default();
        let (targets, mut unknown) = self.callees.targets(body, callee, arguments.len());
        for target in targets {
            match self.callees.summary(target) {
                Some(summary) => {
                    result.extend(summary.apply(&mut self.graph, arguments, as_seen).iter())
                }
                None => unknown |= Facts::PUBLISHED,
            }
            for extra in arguments.iter().skip(module.signature(target).params.len()) {
                self.graph.mark(extra, Facts::PUBLISHED);
            }
        }
        if !unknown.is_empty() {
            for argument in arguments {
                self.graph.mark(argument, as_seen(unknown | Facts::WRITTEN));
            }
            result.insert(Pointer::OUTSIDE);
        }
        result
    }

    /// In a whole image, only the device's libraries and its driver answer a declaration. They keep
    /// no address.
    fn library_call(&mut self, call: Inst, callee: Func, values: &[Value]) -> Pointers {
        let (module, body) = (self.module, self.body);
        if matches!(module.symbol_name(callee), "memcpy" | "memmove") && values.len() == 3 {
            self.copy(call, values);
            return self.of(values[0]);
        }
        match (fortran::Effect::of(module.symbol_name(callee)), values) {
            (Some(fortran::Effect::Writes), _) => {
                self.write_described(call, values);
                return Pointers::default();
            }
            (Some(fortran::Effect::Keeps), &[_, bytes]) => {
                let kept = self.graph.load(&self.of(bytes), Offset::ANY);
                self.graph.mark(&kept, Facts::PUBLISHED);
            }
            _ => {}
        }
        match module.symbol_name(callee) {
            "mempcpy" if values.len() == 3 => self.copy(call, values),
            // These move what their arguments point to, from thread to thread.
            name if name.starts_with("__atomic_") => {
                let moved = self.graph.load(&self.mixed(values), Offset::ANY);
                self.graph.mark(&moved, Facts::PUBLISHED);
            }
            _ => {}
        }
        let kind = Callee::of(module, body, call);
        let lists = [
            body.op(call).call_site().map(|site| site.attributes),
            Some(module[callee].attributes),
        ];
        for (index, &value) in (0..).zip(values) {
            let given = self.of(value);
            if !body.value_type(module, value).is_ptr() {
                // A vendor's shuffle or scatter may be given an address in disguise.
                if module.symbol_name(callee).starts_with("llvm.") {
                    self.graph.mark(&given, Facts::PUBLISHED);
                }
            } else if !matches!(kind, Callee::Reader | Callee::Serial) {
                self.write(call, value, &Pointer::OUTSIDE.into());
            }
            if self.callees.world() == World::Open && kind != Callee::Reader {
                let place = AttributePlace::Param(index);
                let forgets = |list| module.has_attribute(list, place, AttributeFlag::NoCapture);
                let kept = match lists.into_iter().flatten().any(forgets) {
                    true => self.graph.load(&given, Offset::ANY),
                    false => given,
                };
                self.graph.mark(&kept, Facts::UNSEEN);
            }
        }
        self.any_of(values)
    }

    /// Flang's runtime may change its first descriptor, and copy to the elements there those of its second.
    fn write_described(&mut self, call: Inst, descriptors: &[Value]) {
        let Some(&written) = descriptors.first() else {
            return;
        };
        let mut stored = Pointers::from(Pointer::OUTSIDE);
        if let Some(&read) = descriptors.get(1) {
            let elements = self.graph.load_word(&self.of(read)).advanced(Offset::ANY);
            stored.extend(self.graph.load(&elements, Offset::ANY).iter());
        }
        let elements = self
            .graph
            .load_word(&self.of(written))
            .advanced(Offset::ANY);
        self.graph.mark(&elements, self.writing(call));
        self.graph.store(&elements, &stored);
        self.write(call, written, &Pointer::OUTSIDE.into());
    }

    fn any_of(&self, values: &[Value]) -> Pointers {
        let mut result = self.mixed(values);
        result.insert(Pointer::OUTSIDE);
        result
    }

    fn runtime_call(&mut self, call: Inst, runtime: RuntimeCall, values: &[Value]) -> Pointers {
        use RuntimeCall::*;
        match runtime {
            AllocShared => return self.own(call),
            FreeShared => {}
            _ if region::is_parallel(runtime) => self.parallel(call, region::Parallel::of(values)),
            ForStaticLoop(_) | DistributeStaticLoop(_) | DistributeForStaticLoop(_) => {
                let arguments = [Pointers::default(), self.of(values[2])];
                self.run(call, values[1], &arguments, Runner::Caller);
            }
            // A task runs on the thread that makes it. Its record points to the addresses that it shares.
            OmpTaskAlloc => {
                let record = self.own(call);
                let size = self.module.as_unsigned(values[3]);
                let shared = record.advanced(size.map_or(Offset::ANY, Offset::of));
                self.graph.store(&record, &shared);
                let arguments = [Pointers::default(), record.clone()];
                self.run(call, values[5], &arguments, Runner::Caller);
                return record;
            }
            Copyprivate => self.graph.mark(&self.of(values[3]), Facts::PUBLISHED),
            ShuffleInt64 => self.graph.mark(&self.of(values[0]), Facts::PUBLISHED),
            // The list points to the items, whose values go to other threads.
            ParallelReduce | TeamsReduce => {
                let list = values[if runtime == ParallelReduce { 2 } else { 4 }];
                let items = self.graph.load(&self.of(list), Offset::ANY);
                let sent = self.graph.load(&items, Offset::ANY);
                self.graph.mark(&sent, Facts::PUBLISHED);
            }
            GetSharedVariables | KernelParallel => {
                self.write(call, values[0], &Pointer::OUTSIDE.into())
            }
            _ if runtime.effect() <= RuntimeEffect::Query => {}
            _ => self.graph.mark(&self.mixed(values), self.writing(call)),
        }
        match runtime {
            TaskReductionGetThData => self.of(values[2]),
            _ => Pointer::OUTSIDE.at(Offset::ZERO).into(),
        }
    }

    /// The runtime copies the array of arguments, so only what that points to is lent.
    fn parallel(&mut self, call: Inst, parallel: region::Parallel) {
        let array = self.of(parallel.arguments);
        let Some(count) = region::argument_count(self.module, parallel) else {
            return self.graph.mark(&array, Facts::PUBLISHED);
        };
        let mut arguments: Arguments = smallvec::smallvec![Pointers::default(); THREAD_PARAMS];
        for index in 0..count {
            let word = self.graph.load_word(&array.advanced(Offset::of(8 * index)));
            self.graph.mark(&word, Facts::LENT);
            arguments.push(word);
        }
        self.run(call, parallel.outlined, &arguments, Runner::Team);
    }
}
