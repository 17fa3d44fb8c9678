//! What a caller sees of a simulator.

use crate::{Fault, FaultKind, Launch, Memory, Report};

/// A variable of a loaded module that lives in global memory.
#[derive(Clone, Debug)]
pub struct Global {
    /// Its symbol.
    pub name: String,
    /// Where it is.
    pub address: u64,
    /// Its size in bytes.
    pub size: usize,
}

/// A kernel of a loaded module.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Its symbol, without AMD's `.kd`.
    pub name: String,
    /// The bytes that its explicit arguments take.
    pub argument_bytes: usize,
    /// The largest block that it may be launched with.
    pub max_threads: u32,
}

/// A module that a simulator has loaded into a [`Memory`].
pub trait Program {
    /// The lanes of a warp or wave.
    fn warp_size(&self) -> u32;

    /// The module's kernels.
    fn kernels(&self) -> &[Kernel];

    /// The module's variables in global and constant memory.
    fn globals(&self) -> &[Global];

    /// Runs a kernel to its end, on the memory that the module was loaded into.
    fn launch(&self, memory: &mut Memory, kernel: &str, launch: &Launch) -> Result<Report, Fault>;
}

/// A number that can be an argument or an array element.
pub trait Scalar: Copy {
    /// Appends its little-endian bytes.
    fn append_to(self, bytes: &mut Vec<u8>);

    /// Reads it from exactly its little-endian bytes.
    fn from_bytes(bytes: &[u8]) -> Self;
}

macro_rules! scalars {
    ($($type:ty)*) => {$(
        impl Scalar for $type {
            fn append_to(self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }

            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("as many bytes as the type has"))
            }
        }
    )*};
}

scalars!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64);

/// One module and its memory.
pub struct Device {
    /// Global memory.
    pub memory: Memory,
    /// The module.
    pub program: Box<dyn Program>,
}

impl Device {
    /// Runs a simulator's loader on fresh memory.
    pub fn load<P: Program + 'static>(
        loader: impl FnOnce(&mut Memory) -> Result<P, Fault>,
    ) -> Result<Self, Fault> {
        let mut memory = Memory::new();
        let program = Box::new(loader(&mut memory)?);
        Ok(Self { memory, program })
    }

    /// Allocates room for `count` values, all undefined.
    pub fn allocate<T: Scalar>(&mut self, count: usize) -> u64 {
        self.memory.allocate(count * size_of::<T>())
    }

    /// Allocates a copy of `values`.
    pub fn upload<T: Scalar>(&mut self, values: &[T]) -> u64 {
        let mut bytes = Vec::with_capacity(size_of_val(values));
        values.iter().for_each(|value| value.append_to(&mut bytes));
        let address = self.memory.allocate(bytes.len());
        self.memory
            .write(address, &bytes)
            .expect("the allocation has this size");
        address
    }

    /// Reads `count` values. Undefined bits read as poison.
    pub fn download<T: Scalar>(&self, address: u64, count: usize) -> Result<Vec<T>, Fault> {
        let bytes = self.memory.read(address, count * size_of::<T>())?;
        Ok(bytes
            .chunks_exact(size_of::<T>())
            .map(T::from_bytes)
            .collect())
    }

    /// The variable of this name.
    pub fn global(&self, name: &str) -> Result<&Global, Fault> {
        let found = self
            .program
            .globals()
            .iter()
            .find(|global| global.name == name);
        found.ok_or_else(|| Fault::new(FaultKind::InvalidLaunch, format!("no variable `{name}`")))
    }

    /// Runs a kernel to its end.
    pub fn launch(&mut self, kernel: &str, launch: &Launch) -> Result<Report, Fault> {
        self.program.launch(&mut self.memory, kernel, launch)
    }
}
