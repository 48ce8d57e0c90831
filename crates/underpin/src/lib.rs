//! Builds the native libraries under a Cargo workspace from one manifest,
//! `third_party.toml`: pinned by hash, hardened, and reproducible.
//!
//! The interface is the command line. This library is for a workspace that
//! compiles underpin into its `cargo xtask`, in place of the xtask that `init` writes:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     underpin::main()
//! }
//! ```

mod abi;
mod cargo;
mod cli;
mod commands;
mod package;
mod project;
mod recipes;
mod repro;
mod sbom;
mod scaffold;
mod workspace;

/// Runs the command that this process's arguments name.
///
/// Call it first in `main`, whatever the arguments are: builds start the same
/// program again, as their compiler wrapper.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
