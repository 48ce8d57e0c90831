//! Tests that hold the manual to the code.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use underpin_engine::manifest::{self, local, raw};

use super::args::Cli;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Fails when a generated file is stale. With `UNDERPIN_BLESS` set, it writes the file instead.
fn keep_current(path: &str, text: &str) {
    let file = repository().join(path);
    if std::env::var_os("UNDERPIN_BLESS").is_some() {
        return fs::write(file, text).unwrap();
    }
    let current = fs::read_to_string(file).is_ok_and(|old| old == text);
    assert!(current, "{path} is stale: `UNDERPIN_BLESS=1 cargo test --lib` writes it anew");
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs
        .filter(|path| path.extension() == Some("md".as_ref()))
        .chain([repository().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// An example is of `third_party.toml`, unless its first line names another file.
#[test]
fn every_manifest_example_parses() {
    let mut count = 0;
    for (path, page) in pages() {
        for example in page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let parsed = match example.lines().next().unwrap_or_default() {
                first if first.contains(local::FILE_NAME) => {
                    toml::from_str::<local::Raw>(example).map(drop)
                }
                first if first.contains(".toml") => {
                    toml::from_str::<toml::Table>(example).map(drop)
                }
                _ => toml::from_str::<raw::Root>(example).map(drop),
            };
            parsed.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            count += 1;
        }
    }
    assert!(count > 15, "only {count} examples were found");
}

#[test]
fn every_link_leads_to_a_file() {
    for (path, page) in pages() {
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{}: {target}", path.display());
        }
    }
}

const MARK: &str =
    "<!-- The rest of this page is generated from the command line's definition, by a test. -->\n";

fn flags(command: &Command) -> String {
    let rows = command.get_arguments().filter(|arg| !arg.is_hide_set()).map(|arg| {
        let value = match (arg.get_action().takes_values(), arg.get_value_names()) {
            (false, _) => None,
            (true, Some([name, ..])) => Some(name.to_string()),
            (true, _) => Some(arg.get_id().as_str().to_uppercase()),
        };
        let names = [
            arg.get_short().map(|short| format!("-{short},")),
            arg.get_long().map(|long| format!("--{long}")),
            value,
        ];
        let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        let choices: Vec<String> = arg
            .get_possible_values()
            .iter()
            .map(|choice| format!("`{}`", choice.get_name()))
            .collect();
        if !choices.is_empty() && arg.get_action().takes_values() {
            help += &format!(": {}", choices.join(", "));
        }
        let names = names.into_iter().flatten().collect::<Vec<String>>().join(" ");
        format!("| `{}` | {} |\n", names.replace('|', "\\|"), help.replace('|', "\\|"))
    });
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n| argument | meaning |\n|---|---|\n{rows}"),
    }
}

fn section(name: &str, command: &Command) -> String {
    if command.has_subcommands() {
        return command
            .get_subcommands()
            .map(|inner| section(&format!("{name} {}", inner.get_name()), inner))
            .collect();
    }
    format!("\n## `{}`\n\n{}.\n{}", name.trim(), command.get_about().unwrap(), flags(command))
}

#[test]
fn the_committed_reference_is_current() {
    let (path, cli) = ("docs/commands.md", Cli::command());
    let page =
        std::fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (written, _) = page.split_once(MARK).unwrap();
    let text =
        format!("{written}{MARK}\n## Flags of every command\n{}{}", flags(&cli), section("", &cli));
    keep_current(path, &text);
}

#[test]
fn the_committed_schema_is_current() {
    // TOML has no null, so an editor must not offer it as a default.
    let no_defaults = RecursiveTransform(|schema: &mut Schema| _ = schema.remove("default"));
    let generator = SchemaSettings::draft07().with_transform(no_defaults).into_generator();
    let mut schema = generator.into_root_schema_for::<raw::Root>();
    schema.insert("title".to_owned(), manifest::FILE_NAME.into());
    let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    keep_current("docs/third_party.schema.json", &text);
}
