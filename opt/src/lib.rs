//! The optimiser and linker of ompir, and the lowerings that its GPU back ends share.
