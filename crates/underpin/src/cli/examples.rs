//! The examples at the end of each command's `--help`.

use clap::Command;

/// What each does, and its arguments. The first argument says whose help shows it.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &str)] = &[
    ("Build every dependency", "deps"),
    ("Build one from scratch, and replace its entry in the cache", "deps --rebuild zlib"),
    ("Build one, from local files only", "deps zlib --offline --mirror vendor"),
    ("Build a platform's libraries and crates", "build --platform train"),
    ("The same for another product and machine", "build -p train -g edge --target aarch64-unknown-linux-gnu"),
    ("Run a platform's tests", "test --platform train"),
    ("Run another tool with the pinned compilers", "exec -- maturin develop"),
    ("Look into a build that has failed", "shell zlib"),
    ("Read all that a build has printed", "log zlib"),
    ("Prepare for a machine without a network", "fetch --to mirror"),
    ("Check the prefix", "audit"),
    ("Check any ELF file", "audit target/release/app --json"),
    ("List one dependency's inputs, and what has changed", "explain zlib"),
    ("Record the hashes that `deps --locked` checks", "lock"),
    ("Check that a platform builds to the same bytes twice", "repro --platform train"),
    ("List what a platform ships", "sbom --platform train"),
    ("Write an archive and an rpm", "package --platform train --format tar.gz --format rpm --dist dist"),
    ("Print the settings for the default prefix", "env"),
    ("Print the commands with which gdb shows the libraries' source", "env --gdb"),
    ("Start again in this checkout", "clean"),
    ("See what the cache holds", "cache info"),
    ("Pin the versions that `[toolchain]` asks for", "toolchain update"),
    ("Open a tree to edit", "patch edit zlib"),
    ("Turn the edits into patches/zlib/fix-overflow.patch", "patch save zlib fix-overflow"),
    ("Set up this folder or workspace", "init"),
    ("Have the xtask take underpin from a git repository", "init --git https://example.org/underpin.git"),
    ("Move the pin to a release", "init --repin --release https://example.org/underpin/v0.2.0"),
    ("Replace an xtask that depends on the underpin crate", "init --convert"),
    ("Pin a release, and write a -sys crate for it", "add https://example.org/zlib-1.3.1.tar.gz --sys"),
    ("Pin a local archive whose name says too little", "add vendor/src.zip --name zlib --version 1.3.1"),
    ("Move to a new release", "update zlib 1.3.2"),
    ("Move the override of one product", "update zlib 1.3.2 --product edge"),
    ("See whether an update breaks programs that were built before it", "abi --against HEAD"),
    ("Compare types too, with the prefix of the last release", "abi --against ../v1/prefix --types"),
    ("Check this machine without using the network", "doctor --offline"),
    ("Show what a platform needs", "graph --platform train"),
    ("Write input for Graphviz", "graph --dot"),
    ("Print the script for bash", "completions bash"),
];

fn of(command: &str) -> impl Iterator<Item = &(&str, &str)> {
    (EXAMPLES.iter()).filter(move |(_, arguments)| arguments.split(' ').next() == Some(command))
}

/// `program` is how the user calls us.
pub(super) fn add_to(cli: Command, program: &str) -> Command {
    cli.mut_subcommands(|command| {
        let examples: String = of(command.get_name())
            .map(|(purpose, arguments)| format!("\n  # {purpose}\n  {program} {arguments}"))
            .collect();
        command.after_help(format!("Examples:{examples}"))
    })
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::cli::args::Cli;

    #[test]
    fn every_command_has_examples_that_parse() {
        let mut wrong = Vec::new();
        let cli = Cli::command();
        for command in cli.get_subcommands() {
            let name = command.get_name();
            assert!(super::of(name).count() > 0, "{name} has no example");
            for (_, arguments) in super::of(name) {
                let words = ["underpin"].into_iter().chain(arguments.split(' '));
                wrong.extend(Cli::try_parse_from(words).is_err().then_some(*arguments));
            }
        }
        assert_eq!(wrong, [""; 0]);
    }
}
