//! A pinned toolchain: packages of conda-forge, which a lock file names by hash.

mod adapt;
mod channel;
mod install;
mod lock;
mod package;
mod runtimes;
mod seal;
mod solve;

pub use self::channel::Channel;
pub use self::install::Pins;
pub use self::lock::{FILE_NAME, ToolchainLock};
pub use self::solve::Solver;
