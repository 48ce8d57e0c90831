//! The command line. These doc comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use underpin_base::Target;

use super::flags::{Building, Install, Variant};
use crate::commands::abi::AbiFlags;
use crate::commands::add::AddFlags;
use crate::commands::init::InitFlags;
use crate::commands::repro::ReproFlags;
use crate::commands::sbom::SbomFlags;
use crate::commands::update::UpdateFlags;
use crate::workspace::CargoChoices;

/// Builds the native libraries under a Cargo workspace from third_party.toml
#[derive(Debug, Parser)]
#[command(name = "underpin", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) shared: Shared,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Build or restore the dependencies, and lay out the prefix
    Deps {
        /// The dependencies to take, with what they need [default: the platform's, or all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        install: Install,
        #[command(flatten)]
        variant: Variant,
    },
    /// Run `deps` for a platform, then build its crates in release mode
    Build {
        #[command(flatten)]
        cargo: CargoChoices,
        #[command(flatten)]
        install: Install,
        #[command(flatten)]
        variant: Variant,
    },
    /// Run `deps` for a platform, then its dependencies' own tests and its crates' tests
    Test {
        /// Only tests whose name has this in it
        filter: Option<String>,
        /// Only one kind: by CTest label or Meson suite; in Cargo, `src/` or `tests/`
        #[arg(long, value_parser = ["unit", "system"])]
        suite: Option<String>,
        /// Build the tests, and run none
        #[arg(long)]
        no_run: bool,
        #[command(flatten)]
        cargo: CargoChoices,
        #[command(flatten)]
        install: Install,
        #[command(flatten)]
        variant: Variant,
    },
    /// Run `deps` for a platform, then a command with the prefix and the selected toolchain
    Exec {
        #[command(flatten)]
        building: Building,
        /// The command
        #[arg(last = true, required = true)]
        command: Vec<std::ffi::OsString>,
    },
    /// Open a shell in a dependency's build folder, with the environment of its last step
    Shell {
        /// The dependency
        dep: String,
        /// A command to run there instead
        #[arg(last = true)]
        command: Vec<String>,
        #[command(flatten)]
        variant: Variant,
    },
    /// Print the log of a dependency's last build
    Log {
        /// The dependency
        dep: String,
    },
    /// Download the sources of every platform and product, and build nothing
    Fetch {
        /// Only these dependencies, with what they need
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Also write them to a mirror folder
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
    /// Check hardening, links and paths in the prefix, or in any ELF files
    Audit {
        /// Files or folders [default: the prefix]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Say what `deps` would rebuild and why, without building
    Explain {
        /// Only these dependencies; their inputs are listed too
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        variant: Variant,
    },
    /// Record this toolchain's input and output hashes in third_party.lock
    Lock {
        #[command(flatten)]
        building: Building,
    },
    /// Build twice from scratch under different conditions, and compare
    Repro(ReproFlags),
    /// Write a software bill of materials for a platform
    Sbom(SbomFlags),
    /// Run `build`, then write archives and packages
    Package(super::package::Package),
    /// Print the settings that make a shell use the prefix
    Env(super::package::Env),
    /// Remove what underpin has made in this checkout
    Clean(super::package::Clean),
    /// Look at the cache, shrink it, or make a signing key
    #[command(subcommand)]
    Cache(super::cache::Cache),
    /// Pin the compilers and build tools, or install them
    #[command(subcommand)]
    Toolchain(Toolchain),
    /// Write and maintain a dependency's patches
    #[command(subcommand)]
    Patch(Patch),
    /// Set up a workspace: the manifest, an xtask, its alias and ignore lines
    Init(InitFlags),
    /// Pin a source archive as a new dependency
    Add(AddFlags),
    /// Pin another version, and say which patches still apply
    Update(UpdateFlags),
    /// Check that the libraries still serve programs that were built with older ones
    Abi {
        #[command(flatten)]
        flags: AbiFlags,
        #[command(flatten)]
        building: Building,
    },
    /// Check the tools, flags, mirrors and cache, and say how to fix each
    Doctor,
    /// Show the dependencies with their versions and cache state
    Graph {
        /// Only these dependencies, with what they need
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Print DOT, for Graphviz, instead of a tree
        #[arg(long)]
        dot: bool,
    },
    /// Print the script that makes a shell complete `underpin`
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum Patch {
    /// Open a patched working tree, which builds use until it is saved or discarded
    Edit {
        /// The dependency
        dep: String,
    },
    /// Write the working tree's changes to patches/DEP/NAME.patch and add it to the manifest
    Save {
        /// The dependency
        dep: String,
        /// The patch's file name, without `.patch` if you like; that of an existing patch amends it
        name: String,
        /// Take this new file or folder of the tree, although it looks like a tool's; can be repeated
        #[arg(long, value_name = "PATH")]
        add: Vec<PathBuf>,
    },
    /// Delete the working tree and its unsaved changes
    Discard {
        /// The dependency
        dep: String,
    },
    /// Rewrite the line numbers in the patches to fit the pinned source
    Refresh {
        /// The dependency
        dep: String,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum Toolchain {
    /// Resolve `[toolchain]` with micromamba, and write third_party.toolchain.lock
    Update,
    /// Download and unpack the pinned toolchain, which a build also does when it needs it
    Install,
}

/// The flags of every command.
#[derive(Debug, Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct Shared {
    /// The manifest [default: third_party.toml, searched upward]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) manifest: Option<PathBuf>,
    /// A platform of the manifest, or `all`, in any letter case
    #[arg(short, long, global = true, value_name = "NAME")]
    pub(crate) platform: Option<String>,
    /// A product of the manifest, in any letter case [default: the first]
    #[arg(short = 'g', long, global = true, value_name = "NAME")]
    pub(crate) product: Option<String>,
    /// Turn an option of the manifest on or off; can be repeated
    #[arg(long = "option", global = true, value_name = "NAME[=on|off]")]
    pub(crate) options: Vec<String>,
    /// The Rust triple to build for [default: Cargo's `build.target`, or this machine's]
    #[arg(long, global = true, value_name = "TRIPLE", value_parser = target)]
    pub(crate) target: Option<Target>,
    /// Use this machine's compilers, although the manifest pins some
    #[arg(long, global = true, value_name = "host", value_parser = ["host"], hide_possible_values = true)]
    pub(crate) toolchain: Option<String>,
    /// The target's root folder, for headers, libraries and SDKs
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) sysroot: Option<PathBuf>,
    /// A CMake toolchain file, whose compilers and sysroot every build then uses
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) toolchain_file: Option<PathBuf>,
    /// Where the libraries go [default: third_party/TRIPLE in Cargo's target folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) prefix: Option<PathBuf>,
    /// Look for sources here first; can be repeated
    #[arg(long = "mirror", global = true, value_name = "DIR|URL")]
    pub(crate) mirrors: Vec<String>,
    #[command(flatten)]
    pub(crate) remote: super::cache::Remote,
    /// Use only what is on this machine
    #[arg(long, global = true)]
    pub(crate) offline: bool,
    /// How many compilers may run at once [default: the number of cores]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub(crate) jobs: Option<u16>,
    /// Show each command and its output
    #[arg(short, long, global = true, action = clap::ArgAction::Count, conflicts_with = "quiet")]
    pub(crate) verbose: u8,
    /// Show only warnings and errors
    #[arg(short, long, global = true)]
    pub(crate) quiet: bool,
}

fn target(triple: &str) -> Result<Target, String> {
    Target::parse(triple).map_err(|error| error.to_string())
}
