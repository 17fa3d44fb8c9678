//! How the threads of a team on a GPU exchange data: by shuffles, and through shared memory.
//!
//! A team is the first threads of its block, so its last warp may be partial. A team of one may
//! be a nested region, with many like it in the block, and must leave shared memory alone.

use ompir_ir::{
    AddrSpace, Builder, CastOp, Fingerprint, Global, GpuBuilder, IntPredicate, Intrinsic, Linkage,
    RuntimeCall, Type, Value,
};

use super::reduction::Reduction;
use super::{Crew, Object};
use crate::program::builder::Site;
use crate::{OmpBuilder, Operator};

/// A block has at most 1,024 threads, and a warp at least 32.
const MAX_WARPS: u64 = 32;
/// The shared memory through which warps pass the elements of an array.
const ARRAY_SCRATCH_BYTES: u64 = 4096;

/// The warps that hold copies, as one thread sees them.
#[derive(Clone, Copy)]
struct Warps {
    crew: Crew,
    own: Value,
    count: Value,
    /// Whether this thread holds its warp's result.
    is_leader: Value,
    is_first: Value,
}

impl OmpBuilder<'_> {
    /// This thread's number and the team's size, as `i32`s.
    pub(crate) fn gpu_seat(&mut self, crew: Crew) -> [Value; 2] {
        match crew {
            Crew::Team => [RuntimeCall::OmpGetThreadNum, RuntimeCall::OmpGetNumThreads]
                .map(|query| self.runtime(query, &[])),
            Crew::League => {
                [Intrinsic::ThreadIdX, Intrinsic::BlockDimX].map(|query| self.intrinsic(query, &[]))
            }
        }
    }

    pub(crate) fn gpu_barrier(&mut self, crew: Crew) {
        match crew {
            Crew::Team => self.runtime_at(Site::ImplicitBarrier, RuntimeCall::Barrier, &[]),
            Crew::League => self.intrinsic(Intrinsic::Barrier, &[]),
        };
    }

    pub(super) fn new_shared_variable(&mut self, name: &str, ty: Type) -> Global {
        let module = &mut self.program.module;
        let global = module.add_global(name, ty);
        module[global].initializer = Some(module.const_undef(ty));
        (module[global].symbol.space, module[global].symbol.linkage) =
            (AddrSpace::SHARED, Linkage::Internal);
        module[global].symbol.align = Some(module.align_of(ty));
        global
    }

    /// The program's one variable in shared memory with this name and type.
    pub(super) fn shared_variable(&mut self, name: &'static str, ty: Type) -> Global {
        if let Some(&global) = self.program.team_scratch.get(&(name, ty)) {
            return global;
        }
        let hash = Fingerprint::of(self.module().display_type(ty).to_string());
        let global = self.new_shared_variable(&hash.name(name), ty);
        self.program.team_scratch.insert((name, ty), global);
        global
    }

    pub(super) fn generic_address(&mut self, shared: Global) -> Value {
        self.cast(CastOp::AddrSpaceCast, self.address_of(shared), Type::PTR)
    }

    /// Shared memory for `count` of `ty`. It holds nothing between barriers.
    fn team_scratch(&mut self, ty: Type, count: u64) -> Value {
        let array = self.module().array_type(ty, count);
        let global = self.shared_variable("omp.team.scratch", array);
        self.generic_address(global)
    }

    /// Visits `first`, `first + stride` and so on, below `end`. They are signed.
    pub(super) fn for_each_stride(
        &mut self,
        first: Value,
        end: Value,
        stride: Value,
        visit: impl FnOnce(&mut Self, Value),
    ) {
        let next = self.variable(first);
        let is_unfinished = |b: &mut Self| {
            let index = b.get(next);
            b.icmp(IntPredicate::Slt, index, end)
        };
        self.while_loop(is_unfinished, |b| {
            let index = b.get(next);
            visit(b, index);
            b.update(next, |b, old| b.add(old, stride));
        });
    }

    /// Combines the copies of the team's threads, or of its first `holders`, into those of
    /// thread 0. The whole team gets here. The order depends only on the number of copies.
    pub(super) fn reduce_in_team(
        &mut self,
        reductions: &[Reduction],
        crew: Crew,
        holders: Option<Value>,
    ) {
        let [thread, size] = self.gpu_seat(crew);
        let count = holders.unwrap_or(size);
        let warp_size = self.intrinsic(Intrinsic::WarpSize, &[]);
        let has_company = self.icmp(IntPredicate::Ugt, count, 1);
        self.if_then(has_company, |b| {
            let (warp, lane) = (b.udiv(thread, warp_size), b.urem(thread, warp_size));
            let warp_start = b.sub(thread, lane);
            let rest = b.sub(count, warp_start);
            let lanes = b.intrinsic(Intrinsic::UMin, &[rest, warp_size]);
            let holds = match holders {
                Some(holders) => b.icmp(IntPredicate::Ult, thread, holders),
                None => b.int(Type::I1, 1),
            };
            b.if_then(holds, |b| {
                for reduction in reductions {
                    let copy = reduction.original.at(reduction.copy);
                    b.for_each_element(copy, [], |b, element, []| {
                        let mine = Object::new(element, copy.ty, None);
                        b.reduce_in_warp(reduction.operator, mine, lane, lanes);
                    });
                }
            });
            let last = b.sub(count, 1);
            let last_warp = b.udiv(last, warp_size);
            let has_warps = b.is_nonzero(last_warp);
            b.if_then(has_warps, |b| {
                let is_first_lane = b.icmp(IntPredicate::Eq, lane, 0);
                let warps = Warps {
                    crew,
                    own: warp,
                    count: b.add(last_warp, 1),
                    is_leader: b.and(is_first_lane, holds),
                    is_first: b.icmp(IntPredicate::Eq, thread, 0),
                };
                for reduction in reductions {
                    let copy = reduction.original.at(reduction.copy);
                    b.reduce_across_warps(reduction.operator, copy, warps);
                }
            });
        });
    }

    /// Combines the copies of the warps' leaders into that of thread 0. An array goes in pieces as
    /// long as the scratch memory allows.
    fn reduce_across_warps(&mut self, operator: Operator, copy: Object, warps: Warps) {
        let Some(count) = copy.count else {
            let scratch = self.team_scratch(copy.ty, MAX_WARPS);
            return self.pass_to_first(operator, copy, scratch, warps);
        };
        let fitting = ARRAY_SCRATCH_BYTES / self.module().size_of(copy.ty).max(1);
        let needed = self
            .module()
            .as_unsigned(count)
            .map_or(u64::MAX, |count| (count as u64).saturating_mul(MAX_WARPS));
        let cells = fitting.min(needed).max(MAX_WARPS);
        let scratch = self.team_scratch(copy.ty, cells);
        let longest = self.udiv(cells, warps.count);
        let longest = self.cast(CastOp::ZExt, longest, Type::I64);
        self.for_each_stride(self.int(Type::I64, 0), count, longest, |b, start| {
            let rest = b.sub(count, start);
            let length = b.intrinsic(Intrinsic::UMin, &[rest, longest]);
            let address = b.element_address(copy.ty, copy.address, start);
            b.pass_to_first(
                operator,
                Object::new(address, copy.ty, Some(length)),
                scratch,
                warps,
            );
        });
    }

    /// One exchange through `scratch`, which has room for the `piece` of each warp.
    fn pass_to_first(&mut self, operator: Operator, piece: Object, scratch: Value, warps: Warps) {
        let place_of = |b: &mut Self, warp: Value| {
            let start = piece.count.map_or(warp, |length| {
                let warp = b.cast(CastOp::ZExt, warp, Type::I64);
                b.mul(warp, length)
            });
            b.element_address(piece.ty, scratch, start)
        };
        self.if_then(warps.is_leader, |b| {
            let place = place_of(b, warps.own);
            b.for_each_element(piece, [place], |b, element, [place]| {
                b.copy_bytes(Object::new(place, piece.ty, None), element);
            });
        });
        self.gpu_barrier(warps.crew);
        self.if_then(warps.is_first, |b| {
            b.for_range(1, warps.count, |b, other| {
                let place = place_of(b, other);
                b.combine(operator, piece, place);
            });
        });
        self.gpu_barrier(warps.crew);
    }

    /// Combines the elements of the warp's first `lanes` lanes into that of lane 0.
    fn reduce_in_warp(&mut self, operator: Operator, mine: Object, lane: Value, lanes: Value) {
        let absent = self.sub(64, lanes);
        let absent = self.cast(CastOp::ZExt, absent, Type::I64);
        let mask = self.lshr(-1_i64, absent);
        let theirs = self.reserve(mine.ty, None).address;
        let warp_size = self.intrinsic(Intrinsic::WarpSize, &[]);
        let half = self.lshr(warp_size, 1);
        let distance = self.variable(half);
        let is_unfinished = |b: &mut Self| {
            let distance = b.get(distance);
            b.is_nonzero(distance)
        };
        self.while_loop(is_unfinished, |b| {
            let offset = b.get(distance);
            let partner = b.add(lane, offset);
            let (exists, is_lower) = (
                b.icmp(IntPredicate::Ult, partner, lanes),
                b.icmp(IntPredicate::Ult, lane, offset),
            );
            let source = b.select(exists, partner, lane);
            b.shuffle_memory(mine.at(theirs), mine.address, mask, source);
            let takes_part = b.and(exists, is_lower);
            b.if_then(takes_part, |b| b.combine(operator, mine, theirs));
            b.update(distance, |b, old| b.lshr(old, 1));
        });
    }

    /// Copies what lane `source` has at `from` into `destination`.
    fn shuffle_memory(&mut self, destination: Object, from: Value, mask: Value, source: Value) {
        let ty = destination.ty;
        if !self.fits_word(ty) {
            let piece_bytes = self.module().align_of(ty).bytes().min(8);
            let bytes = self.size_on_any_target(ty);
            let count = self.quotient_rounded_up(bytes, self.int(Type::I64, piece_bytes.into()));
            let pieces = Object::new(
                destination.address,
                Type::int(8 * piece_bytes as u32),
                Some(count),
            );
            return self.for_each_element(pieces, [from], |b, piece, [from]| {
                b.shuffle_memory(Object::new(piece, pieces.ty, None), from, mask, source)
            });
        }
        let value = self.load(ty, from);
        let received = self.shuffle(mask, value, source);
        self.store(received, destination.address);
    }

    /// Assigns the `objects` of the thread for which `is_source` holds to those of all others.
    pub(super) fn broadcast_on_gpu(&mut self, objects: &[Object], is_source: Value) {
        let [_, size] = self.gpu_seat(Crew::Team);
        let (has_company, is_receiver) =
            (self.icmp(IntPredicate::Ugt, size, 1), self.not(is_source));
        self.if_then(has_company, |b| {
            for &object in objects {
                b.for_each_element(object, [], |b, element, []| {
                    let (mine, scratch) = (
                        Object {
                            address: element,
                            count: None,
                            ..object
                        },
                        b.team_scratch(object.ty, 1),
                    );
                    b.if_then(is_source, |b| b.copy_bytes(mine.at(scratch), element));
                    b.gpu_barrier(Crew::Team);
                    b.if_then(is_receiver, |b| b.assign_object(mine, scratch));
                    b.gpu_barrier(Crew::Team);
                });
            }
        });
    }
}
