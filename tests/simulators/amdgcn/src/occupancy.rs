//! How many blocks a whole device holds at once.

use ompir_simulator::{Capacity, Launch};

use crate::chip::{Chip, Family};
use crate::descriptor::Descriptor;

/// Each block of several waves takes one of 16 barriers.
const MI300X: Capacity = Capacity {
    units: 304,
    blocks: 16,
    warps: 32,
    shared_bytes: 64 << 10,
};

const MI355X: Capacity = Capacity {
    units: 256,
    shared_bytes: 160 << 10,
    ..MI300X
};

/// One die of an MI250X, which is a device by itself.
const MI250X: Capacity = Capacity {
    units: 110,
    ..MI300X
};

/// In workgroup processors, of two compute units each.
const RX_7900_XTX: Capacity = Capacity {
    units: 48,
    blocks: 32,
    warps: 64,
    shared_bytes: 128 << 10,
};

/// The blocks of `launch` that fit on a large device of the chip's kind.
pub(crate) fn room(chip: Chip, descriptor: &Descriptor, launch: &Launch) -> u64 {
    let device = match chip.family {
        Family::Cdna2 => MI250X,
        _ if chip.is_rdna() => RX_7900_XTX,
        _ if chip.lds_bytes > 64 << 10 => MI355X,
        _ => MI300X,
    };
    let waves = launch.threads_per_block().div_ceil(chip.lanes());
    let vectors = u32::from(descriptor.allocation.vgprs + descriptor.allocation.agprs);
    let capacity = Capacity {
        blocks: if waves == 1 {
            device.warps
        } else {
            device.blocks
        },
        warps: (device.warps).min(Chip::SIMDS * (chip.vgprs_per_simd / vectors)),
        ..device
    };
    capacity.blocks_of(waves, descriptor.lds_bytes + launch.dynamic_shared_bytes)
}
