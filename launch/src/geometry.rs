//! How many blocks and threads to launch.

use ompir_ir::{Error, ErrorKind};

use super::{Count, GridAdvice, Kernel, Mode};

/// Enough to fill any GPU many times over. OpenMP kernels loop over the rest.
const MOST_BLOCKS: u64 = 4096;
/// What every GPU takes along its first axis.
const LARGEST_GRID: u64 = i32::MAX as u64;

/// The shape of a launch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Geometry {
    /// The blocks along each axis.
    pub blocks: [u32; 3],
    /// The threads of a block along each axis.
    pub threads: [u32; 3],
}

impl Mode {
    /// The threads of a block whose team has `team`. A main thread has a warp to itself.
    #[doc(hidden)]
    pub fn block_for(self, team: u32, warp_size: u32) -> u32 {
        team.saturating_add(if self == Self::Generic { warp_size } else { 0 })
    }
}

impl Kernel {
    /// The launch for an outermost loop of so many `iterations`, given the buffer from
    /// [`Kernel::pack_arguments`]. It follows the clauses whose numbers are among the `arguments`.
    ///
    /// # Errors
    ///
    /// If `arguments` are not this kernel's, or such a number is not positive.
    pub fn geometry(&self, iterations: u64, arguments: &[u8]) -> Result<Geometry, Error> {
        let mut threads = self.block.preferred_threads;
        if let Some(param) = self.block.limit_param {
            let team = self.count_in(arguments, param)?;
            let asked = self.mode.block_for(team, self.block.warp_size);
            threads = asked.min(self.block.max_threads);
        }
        let blocks = match self.num_teams {
            Some(Count::Param(param)) => self.count_in(arguments, param)?,
            _ => self.blocks_of(threads, iterations),
        };
        let [_, height, depth] = self.cluster.unwrap_or_default().map(|size| size.max(1));
        Ok(Geometry {
            blocks: [blocks, height, depth],
            threads: self.block.required.unwrap_or([threads, 1, 1]),
        })
    }

    /// A number of blocks, of [`preferred_threads`](super::BlockAdvice::preferred_threads) each,
    /// for an outermost loop of so many `iterations`. For a `num_teams` that is no constant it is
    /// 1, the only number sure not to exceed it; [`Kernel::geometry`] can do better.
    pub fn blocks_for(&self, iterations: u64) -> u32 {
        self.blocks_of(self.block.preferred_threads, iterations)
    }

    fn blocks_of(&self, threads: u32, iterations: u64) -> u32 {
        let by_threads = iterations.div_ceil(threads.max(1).into());
        let blocks = match (self.num_teams, self.grid) {
            (Some(Count::Fixed(teams)), _) => teams.into(),
            (Some(Count::Param(_) | Count::Unknown), _) | (None, GridAdvice::OneBlock) => 1,
            (None, GridAdvice::Unknown) => by_threads,
            (None, GridAdvice::ThreadPerIteration) => by_threads.min(MOST_BLOCKS),
            (None, GridAdvice::BlockPerIteration) => iterations.min(MOST_BLOCKS),
        };
        let width = u64::from(self.cluster.map_or(1, |[width, ..]| width.max(1)));
        let clusters = blocks.div_ceil(width).min(LARGEST_GRID / width).max(1);
        (clusters * width) as u32
    }

    /// The signed integer that `arguments` hold for the parameter of this number.
    fn count_in(&self, arguments: &[u8], param: usize) -> Result<u32, Error> {
        let invalid = |message| Error::new(ErrorKind::Invalid, message);
        let found = self.params.get(param).and_then(|param| {
            let rest = arguments.get(usize::try_from(param.offset).ok()?..)?;
            Some((&param.name, rest.get(..usize::try_from(param.size).ok()?)?))
        });
        let (name, bytes) = found
            .ok_or_else(|| invalid(format!("these are not the arguments of {}", self.name)))?;
        let append = |high: u64, &byte: &u8| high.saturating_mul(256).saturating_add(byte.into());
        match (bytes.last(), bytes.iter().rev().fold(0, append)) {
            (Some(..0x80), count @ 1..) => Ok(count.min(LARGEST_GRID) as u32),
            _ => Err(invalid(format!(
                "`{name}` counts the teams or threads of {}, and must be positive",
                self.name
            ))),
        }
    }
}
