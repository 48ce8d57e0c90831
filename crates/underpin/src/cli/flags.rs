//! The flags that several commands have. These doc comments are the text of `--help`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use underpin_base::{Host, Name};
use underpin_engine::install::BuildOptions;
use underpin_engine::plan::Sanitizer;

use crate::commands::deps::InstallOptions;

/// Reads one of `names` as the manifest would.
pub(super) fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

/// The flags for builds that are not meant to ship.
#[derive(Debug, Args)]
pub(crate) struct Variant {
    /// Build the dependencies unoptimised and unstripped, with their assertions
    #[arg(long)]
    pub(crate) debug: bool,
    /// Count the lines that run in `path` dependencies; `test` reports them with gcovr
    #[arg(long)]
    pub(crate) coverage: bool,
    /// Build the dependencies with these sanitizers
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = one_of::<Sanitizer>(&["address", "undefined", "thread"]))]
    pub(crate) sanitize: Vec<Sanitizer>,
}

/// The flags of the commands that compile.
#[derive(Debug, Args)]
pub(crate) struct Building {
    /// Build under bubblewrap, with no network and only the build's folder writable
    #[arg(long)]
    pub(crate) sandbox: bool,
    /// After a failure, still build what does not depend on it
    #[arg(long)]
    pub(crate) keep_going: bool,
    /// Run each compile through this program, such as ccache, sccache or distcc
    #[arg(long, value_name = "COMMAND")]
    pub(crate) launcher: Option<String>,
}

/// The flags of the commands that lay out the prefix.
#[derive(Debug, Args)]
pub(crate) struct Install {
    #[command(flatten)]
    pub(crate) building: Building,
    /// Build this dependency from scratch, and replace its entry in the cache; can be repeated
    #[arg(long, value_name = "NAME", value_parser = |typed: &str| Name::try_from(typed.to_owned()))]
    pub(crate) rebuild: Vec<Name>,
    /// Fail unless inputs and outputs are as third_party.lock records them
    #[arg(long)]
    pub(crate) locked: bool,
    /// Print the critical path, and write a trace for Perfetto
    #[arg(long)]
    pub(crate) timings: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

pub(super) fn building(host: &Host, flags: Building) -> BuildOptions {
    BuildOptions {
        sandbox: flags.sandbox,
        keep_going: flags.keep_going,

        launcher: flags.launcher.or(host.text("UNDERPIN_LAUNCHER").map(str::to_owned)),
        ..BuildOptions::default()
    }
}

pub(super) fn install(host: &Host, flags: Install) -> InstallOptions {
    InstallOptions {
        building: BuildOptions { rebuild: flags.rebuild, ..building(host, flags.building) },
        locked: flags.locked,
        only_selection: flags.locked,
        timings: flags.timings,
        json: flags.json,
    }
}
