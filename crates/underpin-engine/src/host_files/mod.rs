//! Records what a build has asked of its machine, and compares the answers with this machine's.

mod answer;
mod compare;
mod names;
mod record;

pub use self::answer::Answer;
pub use self::names::HostFiles;
