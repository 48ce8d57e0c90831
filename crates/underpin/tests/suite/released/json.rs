//! Every field of the release's `--json` outputs is still there, with its type. More may be added.
//! `test` took the flag too, but printed nothing.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::fixtures::released::{self, Release};
use crate::harness::{Project, Run};

/// Adds a line `PATH TYPE` for the value and for all that is in it.
fn describe(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| describe(&format!("{path}[]"), item, lines));
            return;
        }
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, field)| describe(&format!("{path}.{name}"), field, lines));
            return;
        }
    };
    lines.insert(format!("{path} {kind}"));
}

/// Checks the fields that the fixture lists under `name` against the outputs of `runs` together.
#[track_caller]
fn assert_fields(name: &str, runs: &[Run]) {
    let mut today = BTreeSet::new();
    runs.iter().for_each(|run| describe("", &run.json(), &mut today));
    let released = released::files("json-fields").into_iter().find(|file| file.path == name);
    let released = released.unwrap().content;
    let lost: Vec<&str> = released.lines().filter(|line| !today.contains(*line)).collect();
    assert!(lost.is_empty(), "`{name}` has lost {lost:#?}\nIt has {today:#?}");
}

#[test]
fn commands_on_a_prefix_keep_their_fields() {
    let project = Release::new().with("cache").project;
    let json = |command: &str| project.run(&format!("{command} --json")).ok();
    for command in ["deps", "env", "audit", "package", "cache info"] {
        assert_fields(command, &[json(command)]);
    }
    project.replace("third_party.toml", "LEVEL = 1", "OTHER = 1");
    assert_fields("explain", &[json("explain")]);
    assert_fields("cache gc", &[json("cache gc --max-size 0")]);
}

#[test]
fn build_keeps_its_fields() {
    let project = Release::new().with("cache").project;
    project.append("[platform.train]\ndeps = [\"words\"]\ncrates = [\"app\"]\n");
    project.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n[workspace]\n");
    project.write("src/main.rs", "fn main() {}\n");
    assert_fields("build", &[project.run("build --json").ok()]);
}

#[test]
fn repro_keeps_its_fields() {
    let project = Project::new();
    project.manifest("[deps.dice]\npath = \"dice\"\n").write(
        "dice/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\n\
         project(dice NONE)\n\
         file(READ /dev/urandom throw LIMIT 16 HEX)\n\
         file(WRITE ${CMAKE_BINARY_DIR}/throw ${throw})\n\
         install(FILES ${CMAKE_BINARY_DIR}/throw DESTINATION share)\n",
    );
    let differing = project.run("repro --in-place --json").fails();
    let same = released::project(&["checkout"]).run("repro kit --in-place --json").ok();
    assert_fields("repro", &[differing, same]);
}
