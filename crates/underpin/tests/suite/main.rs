//! End-to-end tests: the real binary, real compilers, and independent judges. One module a topic.

#![allow(clippy::unwrap_used, clippy::panic, unreachable_pub, reason = "a test fails by panicking")]

mod harness;

mod adopt;
mod audit;
mod builders;
mod building;
mod cargo;
mod downloads;
mod faults;
mod fleet;
mod in_house;
mod incremental;
mod key;
mod manifest;
mod options;
mod package;
mod patching;
mod prefix;
mod real;
mod repro;
mod sandbox;
mod sbom;
mod scheduling;
mod sdks;
mod sources;

/// Where the commands of a test find their programs.
fn search_path() -> String {
    "/usr/bin:/bin".to_owned()
}
