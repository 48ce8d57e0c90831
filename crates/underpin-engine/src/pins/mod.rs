//! Pinned toolchains and SDKs: packages of conda-forge, which a lock file names by hash.

mod adapt;
mod channel;
mod install;
mod lock;
mod package;
mod packages;
mod runtimes;
mod sdk;
mod seal;
mod solve;

pub use self::channel::Channel;
pub use self::install::Pins;
pub use self::lock::{FILE_NAME, Record, ToolchainLock};
pub use self::sdk::{PinnedSdk, target_folders};
pub use self::seal::provide;
pub use self::solve::Solver;
