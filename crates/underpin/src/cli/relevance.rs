//! Which of the shared flags a command uses. It accepts the others too, unless ignoring one would do harm.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory};
use underpin_base::{Result, error};

use super::args::Cli;

const SELECTION: &str = "platform product option target";
const COMPILERS: &str = "toolchain sysroot toolchain-file";
const SOURCES: &str = "mirror remote-cache push offline";
const ENTRIES: &str = "signing-key trusted-key";

/// The flags that a command uses besides `--verbose` and `--quiet`. One that is not listed uses them all.
#[rustfmt::skip]
const USED: &[(&str, &[&str])] = &[
    ("fetch", &["manifest toolchain", SELECTION, SOURCES]),
    ("log", &["manifest", SELECTION, COMPILERS]),
    ("audit", &["manifest target prefix"]),
    ("explain", &["manifest prefix trusted-key", SELECTION, COMPILERS]),
    ("graph", &["manifest prefix trusted-key", SELECTION, COMPILERS]),
    ("lock", &["manifest jobs", SELECTION, COMPILERS, SOURCES, ENTRIES]),
    ("repro", &["manifest jobs", SELECTION, COMPILERS, SOURCES]),
    ("sbom", &["manifest prefix sysroot toolchain-file offline", SELECTION]),
    ("env", &["manifest prefix", SELECTION]),
    ("clean", &["manifest target prefix"]),
    ("cache", &["manifest"]),
    ("toolchain", &["manifest target", SOURCES]),
    ("patch", &["manifest", SELECTION, SOURCES]),
    ("init", &["manifest offline"]),
    ("add", &["manifest", SOURCES]),
    ("update", &["manifest", SELECTION, SOURCES]),
    ("doctor", &["manifest prefix", SELECTION, COMPILERS, SOURCES, ENTRIES]),
    ("completions", &[]),
];

/// A command that deletes refuses a flag which seems to spare something, or to point at another place.
pub(super) fn refuse_harmful(matches: &ArgMatches) -> Result<()> {
    let (command, flags, instead) = match matches.subcommand() {
        Some(("clean", own)) if !own.contains_id("names") => (
            "clean",
            &["platform", "product", "option", "remote-cache"][..],
            "`clean NAME` removes one dependency, and `clean` all that underpin has made in this checkout",
        ),
        Some(("cache", own)) if own.subcommand_name() == Some("gc") => {
            ("cache gc", &["remote-cache"][..], "`cache gc` shrinks only this machine's cache")
        }
        _ => return Ok(()),
    };
    for flag in Cli::command().get_arguments() {
        let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if flags.contains(&long) && matches.value_source(id) == Some(ValueSource::CommandLine) {
            let mut values = matches.get_raw(id).into_iter().flatten();
            if values.any(|value| value != if long == "platform" { "all" } else { "none" }) {
                return Err(error!("`{command}` cannot be limited with --{long}")
                    .hint(instead)
                    .usage());
            }
        }
    }
    Ok(())
}

fn words(groups: &[&'static str]) -> Vec<&'static str> {
    groups.iter().flat_map(|group| group.split(' ')).chain(["verbose", "quiet"]).collect()
}

/// A subcommand's own copy of a global flag takes the place of the one that it would inherit.
pub(super) fn hide_unused(cli: Command) -> Command {
    let shared: Vec<Arg> = cli.get_arguments().cloned().collect();
    cli.mut_subcommands(|command| {
        let Some((_, groups)) = USED.iter().find(|(name, _)| *name == command.get_name()) else {
            return command;
        };
        let used = words(groups);
        let unused =
            shared.iter().filter(|flag| flag.get_long().is_some_and(|long| !used.contains(&long)));
        command.args(unused.map(|flag| flag.clone().hide(true)))
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_table_names_only_commands_and_flags_that_exist() {
        let cli = crate::cli::args::Cli::command();
        for (name, groups) in super::USED {
            assert!(cli.find_subcommand(name).is_some(), "{name}");
            for word in super::words(groups) {
                assert!(
                    cli.get_arguments().any(|flag| flag.get_long() == Some(word)),
                    "{name}: {word}"
                );
            }
        }
    }
}
