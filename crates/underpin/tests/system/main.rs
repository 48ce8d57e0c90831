//! The system suite: tests that are slow or need what `ci/setup` installs, with one module a topic.

#![allow(clippy::unwrap_used, clippy::panic, unreachable_pub, reason = "a test fails by panicking")]

#[path = "../fixtures/mod.rs"]
mod fixtures;
#[path = "../harness/mod.rs"]
mod harness;

mod abi;
mod abi_loader;
mod adopt;
mod audit;
mod builders;
mod building;
mod caches;
mod cargo;
mod debugging;
mod defaults;
mod disguises;
mod downloads;
mod faults;
mod foreign_crates;
mod gpu;
mod hints;
mod host_files;
mod in_house;
mod incremental;
mod interrupts;
mod key;
mod languages;
mod make;
mod manifest;
mod package;
mod pins;
mod portable;
mod prefix;
mod real;
mod recipe;
mod registry;
mod repro;
mod runtimes;
mod sandbox;
mod sbom;
mod scheduling;
mod sdks;
mod secrets;
mod sources;
mod stand_in_pins;
mod targets;
mod tools;
mod usage;
mod vendors;
mod watcher;

/// Where the commands of a test find their programs: among Debian's, whatever else the developer has installed.
fn search_path() -> String {
    "/usr/bin:/bin".to_owned()
}
