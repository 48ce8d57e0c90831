//! The compiler wrapper: this program again, in front of each compile and link of a build.
//!
//! A build's first folder on `PATH` holds links to this program, named `cc`, `gcc`, `ld` and so
//! on, and the watcher sends a compiler under any other name or path here too.
//! Each adds underpin's flags, takes a job slot, runs the real program and records the command.

mod caught;
mod command_line;
mod compile;
mod diagnose;
mod dialects;
mod failures;
mod harden;
mod launcher;
mod nasm;
mod nvcc;
mod places;
mod protections;
mod record;
mod run;
mod settings;
mod slots;
mod trace;

pub use self::command_line::CommandLine;
pub use self::failures::{failed_outputs, forget_failures, ignored_failures};
pub use self::launcher::Launcher;
pub use self::protections::weaknesses;
pub use self::record::Record;
pub use self::run::{Wrapper, refusal};
pub use self::settings::{AddedFlags, Gpu, HINT, Nvcc, Role, StepSettings, WrapperSettings};
pub use self::slots::{Slots, outer_jobserver};
pub use self::trace::Link;
