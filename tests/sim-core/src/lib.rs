//! What the two GPU simulators share: memory, launches, faults and race detection.
