//! The quick suite: the real binary on small projects, with one module a topic.
//!
//! A test here needs only Rust, a C compiler, CMake and Ninja, and few seconds. Any other belongs in `tests/system`.

#![allow(clippy::unwrap_used, clippy::panic, unreachable_pub, reason = "a test fails by panicking")]

#[path = "../fixtures/mod.rs"]
mod fixtures;
#[path = "../harness/mod.rs"]
mod harness;

mod abi;
mod adopt;
mod audit;
mod builders;
mod building;
mod caches;
mod cargo;
mod cut_off;
mod defaults;
mod downloads;
mod edits;
mod faults;
mod habits;
mod host_files;
mod in_house;
mod includes;
mod incremental;
mod key;
mod linking;
mod losses;
mod manifest;
mod options;
mod package;
mod patching;
mod prefix;
mod released;
mod repro;
mod sbom;
mod scheduling;
mod sdks;
mod sources;
mod stale;
mod tools;
mod versions;
mod wrapper;

/// Where the commands of a test find their programs: wherever the developer has installed them.
fn search_path() -> String {
    std::env::var("PATH").unwrap()
}
