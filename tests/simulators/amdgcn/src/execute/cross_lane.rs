//! Instructions that move values between lanes.

use ompir_simulator::Fault;

use crate::chip::Chip;
use crate::counters::{Counter, Order};
use crate::definedness::Bits;
use crate::instruction::{CrossLane, Route};
use crate::register::Registers;
use crate::wave::{RegisterFile, Wave, decided, lanes};

pub(super) fn run(op: &CrossLane, chip: Chip, wave: &mut Wave) -> Result<(), Fault> {
    let file = &mut wave.registers;
    let exec = file.exec();
    let last_lane = u64::from(chip.lanes() - 1);
    match *op {
        CrossLane::Read {
            result,
            source,
            lane,
        } => {
            let first_active = Bits::defined(exec.trailing_zeros().into());
            let lane = lane
                .map_or(first_active, |lane| file.uniform(lane))
                .map(|lane| lane & last_lane);
            file.set_scalar(result, selected(lane, |lane| file.lane(source, lane)))?;
        }
        CrossLane::Write {
            result,
            value,
            lane,
        } => {
            let lane = decided(
                file.uniform(lane).map(|lane| lane & last_lane),
                "the lane written",
            )?;
            let value = file.uniform(value);
            file.vector_mut(result.first).set(lane as usize, value);
        }
        CrossLane::PermuteRows {
            result,
            source,
            selectors,
            flip,
            fetches_inactive,
            reads_zero,
        } => {
            let before = file.vector(source.first).clone();
            for lane in lanes(exec) {
                let selector = file
                    .uniform(selectors[lane / 8 % 2])
                    .map(|bits| bits >> (lane % 8 * 4) & 15);
                let source = (lane & !15 ^ flip) + decided(selector, "a lane selector")? as usize;
                if fetches_inactive || exec >> source & 1 != 0 {
                    file.vector_mut(result.first).set(lane, before.get(source));
                } else if reads_zero {
                    file.vector_mut(result.first).set(lane, Bits::defined(0));
                }
            }
        }
        CrossLane::Crossbar {
            result,
            source,
            route,
        } => {
            let moved = crossbar(file, source, route, last_lane)?;
            lanes(exec).for_each(|lane| file.vector_mut(result.first).set(lane, moved[lane]));
            wave.counters
                .issue(Counter::Lgkm, Order::InOrder, &[result]);
        }
    }
    Ok(())
}

/// What `read` gives for a lane, or nothing defined if the lane's number is not.
fn selected(lane: Bits, read: impl Fn(usize) -> Bits) -> Bits {
    let bits = read(lane.value as usize);
    if lane.undefined == 0 {
        bits
    } else {
        Bits {
            undefined: !0,
            ..bits
        }
    }
}

/// An inactive lane gives zero.
fn crossbar(
    file: &RegisterFile,
    source: Registers,
    route: Route,
    last_lane: u64,
) -> Result<[Bits; 64], Fault> {
    let exec = file.exec();
    let read = |lane| {
        if exec >> lane & 1 != 0 {
            file.lane(source, lane)
        } else {
            Bits::default()
        }
    };
    let addressed = |address, offset: u32, lane| {
        let address = file.lane(address, lane);
        Bits {
            value: address.value + u64::from(offset),
            ..address
        }
        .map(|bytes| (bytes / 4) & last_lane)
    };
    let mut moved = [Bits::default(); 64];
    for lane in lanes(exec) {
        match route {
            Route::Gather { address, offset } => {
                moved[lane] = selected(addressed(address, offset, lane), read)
            }
            Route::Scatter { address, offset } => {
                moved[decided(addressed(address, offset, lane), "the lane written")? as usize] =
                    read(lane);
            }
            Route::Swizzle(pattern) => moved[lane] = read(swizzle(pattern.into(), lane)),
        }
    }
    Ok(moved)
}

fn swizzle(pattern: usize, lane: usize) -> usize {
    if pattern & 0x8000 != 0 {
        lane & !3 | pattern >> (lane % 4 * 2) & 3
    } else {
        lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31
    }
}
