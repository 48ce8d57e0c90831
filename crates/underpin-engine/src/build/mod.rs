//! Runs a builder's steps for one dependency, up to the files that staging picks from.

mod excerpt;
mod flags;
mod incremental;
mod launcher;
mod runner;
mod sandbox;
mod slots;
mod step;
pub mod wrapper;

pub use self::launcher::Launcher;
pub use self::runner::{Built, Goal, Runner, lock_work};
pub use self::sandbox::Sandbox;
pub use self::slots::{Slots, outer_jobserver};
pub use self::step::LastStep;
