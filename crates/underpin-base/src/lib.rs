//! Files, processes, errors and progress. It knows nothing of sources or manifests.
//!
//! This crate is a part of underpin and promises nothing: any release may change any item.

#![allow(missing_docs, reason = "items are public only for the other crates of underpin")]

#[cfg(not(target_os = "linux"))]
compile_error!("underpin builds ELF libraries, and runs on Linux only");

pub mod changes;
pub mod clock;
pub mod digests;
pub mod dynamic;
pub mod editor;
pub mod elf;
pub mod error;
pub mod files;
pub mod flock;
pub mod guardian;
pub mod hash;
pub mod host;
pub mod listing;
pub mod name;
pub mod process;
pub mod report;
pub mod runpath;
pub mod schedule;
pub mod scratch;
pub mod secret;
pub mod symbols;
pub mod target;
pub mod threads;

pub use self::changes::Changes;
pub use self::clock::Clock;
pub use self::digests::Digests;
pub use self::elf::Elf;
pub use self::error::{Error, Result};
pub use self::flock::Flock;
pub use self::hash::Sha256;
pub use self::host::Host;
pub use self::name::Name;
pub use self::report::{Reporter, Task};
pub use self::secret::Secret;
pub use self::target::Target;
