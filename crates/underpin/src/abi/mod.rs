//! Whether programs that were linked against one set of shared libraries still run with another.

mod compare;
mod copies;
mod library;
pub(crate) mod revision;
mod types;

pub(crate) use self::compare::{Comparison, Status, compare};
pub(crate) use self::library::Library;
pub(crate) use self::types::Abidiff;
