//! `for`, `sections`, `single` and `distribute`: the constructs that divide work.

use ompir_ir::{Builder, RuntimeCall, Type, Value};

use super::iteration::LoopBody;
use super::{Crew, LoopNest, LoopRange, Object, Space};
use crate::program::builder::{Code, Order, Region, Site, Way, operands};
use crate::program::clause::Clauses;
use crate::{Cancellation, Directive, Distribute, For, OmpBuilder, Sections, Single};

/// Who divides a loop.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Division {
    /// The threads of this team, for a `for` or `sections` construct.
    Threads(Directive),
    /// The teams first, and then the threads of each.
    TeamsAndThreads(Crew),
}

impl<'p> OmpBuilder<'p> {
    /// `for`: divides the iterations of `nest` among the threads of the team.
    #[track_caller]
    pub fn for_loop<N: LoopNest, R>(
        &mut self,
        clauses: For<'_>,
        nest: N,
        body: impl FnOnce(&mut Self, N::Indices) -> R,
    ) -> R {
        self.around_loop(Directive::For, nest, body, |b, ranges, code| {
            let space = b.space_for(&clauses.0, ranges);
            b.divide_and_wait(clauses.0, &space, Directive::For, code);
        })
    }

    /// `sections`: has some thread of the team run each of `count` sections. `section` is called
    /// with each number in turn, to build that section.
    #[track_caller]
    pub fn sections<R>(
        &mut self,
        clauses: Sections<'_>,
        count: usize,
        mut section: impl FnMut(&mut Self, usize) -> R,
    ) -> Vec<R> {
        let choose = |b: &mut Self, indices: &[Value]| {
            let end = b.new_block("omp.sections.end");
            let cases: Vec<_> = (0..count)
                .map(|number| (number as i128, b.new_block("omp.section")))
                .collect();
            b.switch(indices[0], end, &cases);
            let build = |(number, &(_, block))| {
                b.switch_to(block);
                let result = b.user_code(Directive::Sections, &[], |b| section(b, number));
                b.br(end);
                result
            };
            let results = cases.iter().enumerate().map(build).collect();
            b.switch_to(end);
            results
        };
        self.construct(Directive::Sections, choose, |b, code| {
            let space = b.space(&[LoopRange::up_to(count)], 1);
            b.divide_and_wait(clauses.0, &space, Directive::Sections, code);
        })
    }

    /// `single`: has one thread of the team run `body`.
    #[track_caller]
    pub fn single<R>(&mut self, clauses: Single<'_>, body: impl FnOnce(&mut Self) -> R) -> R {
        self.around(Directive::Single, body, |b, code| {
            b.emit_single(clauses.0, code)
        })
    }

    /// `distribute`: divides the iterations of `nest` among the teams.
    #[track_caller]
    pub fn distribute<N: LoopNest, R>(
        &mut self,
        clauses: Distribute<'_>,
        nest: N,
        body: impl FnOnce(&mut Self, N::Indices) -> R,
    ) -> R {
        self.around_loop(Directive::Distribute, nest, body, |b, ranges, code| {
            let space = b.space_for(&clauses.0, ranges);
            b.emit_distribute(clauses.0, &space, code);
        })
    }

    pub(crate) fn space_for(&mut self, clauses: &Clauses<'_>, ranges: &[LoopRange]) -> Space {
        self.space(ranges, clauses.iteration.doacross.unwrap_or(ranges.len()))
    }

    fn divide_and_wait(
        &mut self,
        clauses: Clauses<'_>,
        space: &Space,
        directive: Directive,
        code: Code<'_, 'p>,
    ) {
        let is_nowait = clauses.is_nowait;
        if is_nowait && clauses.cancellation == Cancellation::Allowed {
            self.misuse(format!("a cancellable `{directive}` cannot be `nowait`"));
        }
        let needs_everyone = clauses.iteration.is_dispatched()
            || clauses.cancellation == Cancellation::Allowed
            || clauses.sharing.reads_what_it_writes()
            || !clauses.sharing.reductions.is_empty();
        if needs_everyone {
            self.enter_together();
        }
        self.divide(clauses, space, Division::Threads(directive), code);
        if !is_nowait {
            self.team_barrier(if directive == Directive::Sections {
                Site::SectionsBarrier
            } else {
                Site::ImplicitBarrier
            });
        }
    }

    /// One thread's part in a worksharing loop, without the barrier at its end.
    pub(crate) fn divide(
        &mut self,
        mut clauses: Clauses<'_>,
        space: &Space,
        division: Division,
        code: Code<'_, 'p>,
    ) {
        let (iteration, cancellation) = (clauses.iteration, clauses.cancellation);
        let (directive, crew) = match division {
            Division::Threads(directive) => (directive, Crew::Team),
            Division::TeamsAndThreads(crew) => (Directive::For, crew),
        };
        if cancellation == Cancellation::Allowed
            && (iteration.is_ordered || iteration.doacross.is_some())
        {
            self.misuse("an ordered loop cannot be cancellable");
        }
        if iteration.is_ordered && iteration.doacross.is_some() {
            self.misuse("a loop cannot be both `ordered` and `doacross`");
        }
        if division != Division::Threads(directive) {
            self.check_team_sharing(&clauses);
        }
        let privates = self.privatise_loop(&mut clauses, crew);
        if clauses.sharing.reads_what_it_writes() {
            self.runtime_at(Site::ImplicitBarrier, RuntimeCall::Barrier, &[]);
        }
        if iteration.doacross.is_some() {
            self.begin_doacross(space);
        }
        let site = match directive {
            Directive::Sections => Site::Sections,
            _ => Site::Loop,
        };
        let how = self.worksharing(site, crew, cancellation);
        let mut region = Region::with_cancellation(directive, cancellation);
        if iteration.is_ordered {
            region.order = Order::Ordered;
        }
        let mut front_end =
            Self::front_end_finalizer(directive, &mut clauses.finalizer, &privates.bindings);
        let finalize = &mut move |b: &mut Self, way| {
            if way == Way::Cancelled {
                b.abandon_loop(how, iteration);
            }
            front_end(b, way);
        };
        let body = LoopBody::new(directive, space, iteration, &privates, code);
        self.region(region, finalize, |b| match division {
            Division::Threads(_) => b.share_among_threads(b.whole(space.total), how, body),
            Division::TeamsAndThreads(_) => b.share_among_league(how, body),
        });
        if iteration.doacross.is_some() {
            self.kmpc(RuntimeCall::DoacrossFini, &[]);
        }
        match crew {
            Crew::Team => self.finish_reductions(&privates.reductions),
            Crew::League => self.finish_league_reductions(&privates, clauses.sharing.order),
        }
        self.destroy_privates(&privates);
    }

    /// Teams cannot wait for each other, so none may write what another has yet to read.
    fn check_team_sharing(&self, clauses: &Clauses<'_>) {
        if clauses.sharing.reads_what_it_writes() {
            self.misuse("an item of `distribute` cannot be both firstprivate and lastprivate");
        }
    }

    fn emit_distribute(&mut self, mut clauses: Clauses<'_>, space: &Space, code: Code<'_, 'p>) {
        const DIRECTIVE: Directive = Directive::Distribute;
        self.check_team_sharing(&clauses);
        let (privates, iteration) = (self.privatise(&clauses.sharing), clauses.iteration);
        let finalize =
            &mut Self::front_end_finalizer(DIRECTIVE, &mut clauses.finalizer, &privates.bindings);
        let body = LoopBody::new(DIRECTIVE, space, iteration, &privates, code);
        self.region(Region::new(DIRECTIVE), finalize, |b| {
            b.share_among_teams(space.total, iteration.dist_chunk, |b, span| {
                b.iterate(span, body)
            })
        });
        self.destroy_privates(&privates);
    }

    fn emit_single(&mut self, mut clauses: Clauses<'_>, code: Code<'_, 'p>) {
        if !clauses.copyprivate.is_empty() {
            if clauses.is_nowait {
                self.misuse("`single` cannot have both `copyprivate` and `nowait`");
            }
            self.enter_together();
        }
        let answer = self.kmpc(RuntimeCall::Single, &[]);
        let is_chosen = self.is_nonzero(answer);
        self.if_then(is_chosen, |b| {
            b.run_privately(Directive::Single, &mut clauses, code);
            b.kmpc(RuntimeCall::EndSingle, &[]);
        });
        if !clauses.copyprivate.is_empty() {
            let objects: Vec<Object> = clauses
                .copyprivate
                .iter()
                .map(|&item| self.object(item))
                .collect();
            let on_cpu = |b: &mut Self| {
                let (list, bytes, copier) =
                    b.pairwise_callback("copyprivate", &objects, |b, _, destination, source| {
                        b.assign_object(destination, source)
                    });
                b.kmpc(
                    RuntimeCall::Copyprivate,
                    &operands![bytes, list, copier, answer],
                );
            };
            self.per_target(on_cpu, |b| b.broadcast_on_gpu(&objects, is_chosen));
        } else if !clauses.is_nowait {
            self.team_barrier(Site::SingleBarrier);
        }
    }

    /// Runs a body once on this thread, with its private copies and its finalizer.
    pub(crate) fn run_privately(
        &mut self,
        directive: Directive,
        clauses: &mut Clauses<'_>,
        code: Code<'_, 'p>,
    ) {
        let privates = self.privatise(&clauses.sharing);
        let region = Region::with_cancellation(directive, clauses.cancellation);
        let finalize =
            &mut Self::front_end_finalizer(directive, &mut clauses.finalizer, &privates.bindings);
        let is_cancellable_team =
            directive == Directive::Parallel && clauses.cancellation == Cancellation::Allowed;
        self.region(region, finalize, |b| {
            b.user_code(directive, &privates.bindings, |b| code(b, &[]));
            // A thread that has cancelled waits at a barrier, which the join would not release.
            if is_cancellable_team && !b.is_terminated() {
                b.on_cpu(|b| b.runtime_at(Site::ImplicitBarrier, RuntimeCall::CancelBarrier, &[]));
            }
        });
        match directive {
            Directive::Teams => {
                self.combine_across_teams(&privates.reductions, clauses.sharing.order)
            }
            _ => self.finish_reductions(&privates.reductions),
        }
        self.destroy_privates(&privates);
    }

    fn begin_doacross(&mut self, space: &Space) {
        if space.is_tiled() {
            self.misuse("a doacross loop cannot be tiled");
        }
        let (zero, one) = (self.int(Type::I64, 0), self.int(Type::I64, 1));
        // libomp takes the number of the last iteration. A GPU takes the count, as clang gives it.
        let [excess] = self.values_per_target(|_| [one], |_| [zero]);
        let bounds: Vec<Value> = space
            .dimensions
            .iter()
            .flat_map(|dimension| [zero, self.difference(dimension.count, excess), one])
            .collect();
        let bounds = self.stack_list("dimensions", Type::I64, &bounds);
        self.kmpc(
            RuntimeCall::DoacrossInit,
            &operands![space.dimensions.len(), bounds],
        );
    }
}
