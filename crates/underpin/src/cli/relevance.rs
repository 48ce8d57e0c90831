//! Which of the shared flags a command's `--help` shows. Every command accepts all of them.

use clap::{Arg, Command};

const SELECTION: &str = "platform product option target";
const COMPILERS: &str = "toolchain sysroot toolchain-file";
const SOURCES: &str = "mirror remote-cache push offline";
const ENTRIES: &str = "signing-key trusted-key";

/// The flags that a command uses besides `--verbose` and `--quiet`. One that is not listed uses them all.
#[rustfmt::skip]
const USED: &[(&str, &[&str])] = &[
    ("fetch", &["manifest toolchain", SELECTION, SOURCES]),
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
