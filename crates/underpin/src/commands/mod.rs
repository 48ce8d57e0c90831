//! One module for each command.

pub(crate) mod abi;
pub(crate) mod add;
pub(crate) mod audit;
pub(crate) mod build;
pub(crate) mod cache;
pub(crate) mod clean;
pub(crate) mod completions;
pub(crate) mod deps;
pub(crate) mod doctor;
pub(crate) mod env;
pub(crate) mod exec;
pub(crate) mod explain;
pub(crate) mod fetch;
pub(crate) mod gdb;
pub(crate) mod graph;
pub(crate) mod init;
pub(crate) mod lock;
pub(crate) mod log;
pub(crate) mod package;
pub(crate) mod patch;
pub(crate) mod repro;
pub(crate) mod sbom;
pub(crate) mod shell;
pub(crate) mod test;
mod timings;
pub(crate) mod toolchain;
pub(crate) mod update;
