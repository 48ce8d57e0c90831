//! Runs Cargo on a platform's crates, so that plain Cargo finds its work done.

mod binaries;
mod build_id;
mod command;
mod crates;
pub(crate) mod env_file;
pub(crate) mod graph;
pub(crate) mod inputs;
mod linker;
pub(crate) mod maturin;
mod metadata;
mod release;
mod remap;
mod runpath;
pub(crate) mod scripts;
mod testing;
mod toolchain;

pub(crate) use self::crates::Crates;
pub(crate) use self::release::build;
pub(crate) use self::remap::Remap;
pub(crate) use self::runpath::INSTALLED;
pub(crate) use self::testing::test;
pub(crate) use self::toolchain::{SCRIPTS, rustc_version, variables};
