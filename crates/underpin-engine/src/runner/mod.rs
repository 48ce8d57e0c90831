//! Runs a builder's steps for one dependency, up to the files that staging picks from.

mod advice;
mod excerpt;
mod flags;
mod folders;
mod incremental;
mod installed;
mod job;
mod languages;
mod missing;
mod phases;
mod pkg_config;
mod reads;
mod sandbox;
mod shims;
mod source_faults;
mod start;
mod step;
mod watching;

pub use self::flags::pins_prefix_map;
pub use self::folders::Given;
pub use self::phases::{Built, Goal, Runner, lock_work};
pub use self::reads::Gathered;
pub use self::sandbox::Sandbox;

pub use self::start::Reuse;
pub use self::step::LastStep;
