//! The part of a prefix's receipt that build scripts read: lines of a field and
//! its value, so that `underpin-link` needs no parser. Paths are below the prefix.

use std::collections::BTreeSet;
use std::path::Path;

use underpin_base::elf::{is_shared_library, library_name};
use underpin_base::{Clock, Result, files};

use crate::plan::{Plan, Unit};
use crate::store::{Artifact, Library, Linkage, Output, Usage};

pub(super) const FOLDER: &str = ".underpin/link";
const FORMAT: u32 = 1;

/// The text for each unit of the plan, in its order.
pub fn link_files(plan: &Plan, artifacts: &[&Artifact]) -> Result<Vec<String>> {
    let macros = Clock::at(plan.epoch)?.macro_flags();
    let (mut texts, mut required) = (Vec::new(), Vec::new());
    let mut sdks = artifacts.iter().flat_map(|artifact| &artifact.output.sdk);
    let has_link_dirs = sdks.any(|sdk| !sdk.link_dirs.is_empty());
    for (unit, artifact) in plan.units.iter().zip(artifacts) {
        let own = requirements(plan, unit, artifacts, &required);
        let mut lines = [describe(unit, &artifact.output), own.clone()].concat();
        if has_link_dirs {
            let needs = plan.closure(unit).into_iter().map(|need| artifacts[need]);
            lines.extend(needs.chain([*artifact]).flat_map(|artifact| link_only(&artifact.output)));
        }
        let mut seen = BTreeSet::new();
        lines.retain(|line| !line.contains(char::is_control) && seen.insert(line.clone()));
        lines.extend(unit.flags.compile.iter().chain(&macros).map(|flag| format!("cflag {flag}")));
        lines.extend(unit.flags.link.iter().map(|flag| format!("ldflag {flag}")));
        texts.push(lines.join("\n") + "\n");
        required.push(own);
    }
    Ok(texts)
}

/// The folders besides `lib` that the users of a link file load libraries from.
pub fn search_folders(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.strip_prefix("search "))
}

/// The folders of an SDK that no RUNPATH names, and its stubs. The linker drops a stub that nothing calls.
fn link_only(output: &Output) -> Vec<String> {
    let Some(sdk) = &output.sdk else { return Vec::new() };
    let mut lines = Vec::from_iter(
        sdk.link_dirs.iter().map(|folder| format!("link-search {}", folder.display())),
    );
    for stub in sdk.stubs.values() {
        lines.extend(
            library_name(&files::name_of(stub)).map(|name| format!("needed-lib dylib={name}")),
        );
    }
    lines
}

fn library(field: &str, Library { name, linkage }: &Library) -> String {
    format!("{field} {}={name}", if *linkage == Linkage::Static { "static" } else { "dylib" })
}

fn installs(artifact: &Artifact, is_wanted: impl Fn(&str) -> bool) -> bool {
    artifact.output.files.keys().any(|path| is_wanted(&files::name_of(path)))
}

/// The libraries that every user gets, and those in `named`.
fn libraries(field: &str, output: &Output, named: &[String]) -> Vec<String> {
    let is_linked =
        |own: &&Library| !output.usage.optional.contains(&own.name) || named.contains(&own.name);
    let mut lines =
        Vec::from_iter(output.libraries.iter().filter(is_linked).map(|own| library(field, own)));
    if let Some(sdk) = &output.sdk {
        lines.extend(sdk.lib_dirs.iter().map(|folder| format!("search {}", folder.display())));
        lines.extend(sdk.include_dirs.iter().map(|folder| format!("include {}", folder.display())));
    }
    lines
}

fn describe(unit: &Unit, output: &Output) -> Vec<String> {
    let (dep, usage) = (&unit.dep, &output.usage);
    let kind = match dep.compile() {
        Some(_) => "built",
        None if dep.is_absent() => "absent",
        None => "prebuilt",
    };
    let mut lines = vec![
        format!("format {FORMAT}"),
        format!("kind {kind}"),
        format!("version {}", dep.version),
        format!("key {}", unit.key),
    ];
    lines.extend(libraries("lib", output, &[]));
    let optional = output.libraries.iter().filter(|own| usage.optional.contains(&own.name));
    lines.extend(optional.map(|own| library("optional-lib", own)));
    lines.extend(dep.needs.iter().map(|need| format!("needs {need}")));
    let instrument = dep.compile().and_then(|recipe| recipe.instrument.kind());
    lines.extend(
        instrument.filter(|kind| *kind != "debug").map(|kind| format!("instrument {kind}")),
    );
    lines.extend(usage.flags.iter().map(|(library, flag)| format!("usage {library} {flag}")));
    lines.extend(
        dep.sdk()
            .into_iter()
            .flat_map(|sdk| &sdk.flags)
            .map(|flag| format!("usage {} {flag}", Usage::ANY)),
    );
    lines.extend(
        output
            .libraries
            .iter()
            .filter(|_| usage.has_anchor)
            .map(|library| format!("whole {}", library.name)),
    );
    lines.extend(usage.include_dirs.iter().map(|folder| format!("include {}", folder.display())));
    lines.extend(usage.whole.iter().map(|name| format!("whole {name}")));
    for path in output.files.keys() {
        let name = files::name_of(path);
        if files::folder_of(path) == Path::new("lib") && is_shared_library(path) {
            lines.push(format!("shared {name}"));
        } else if path.starts_with("include") && name.ends_with(".h") {
            lines.push(format!("header {}", path.display()));
        }
    }
    lines
}

/// What a user must link after the unit's own libraries. `earlier` has the same for the units before it.
fn requirements(
    plan: &Plan,
    unit: &Unit,
    artifacts: &[&Artifact],
    earlier: &[Vec<String>],
) -> Vec<String> {
    let own = artifacts[earlier.len()];
    let usage = &own.output.usage;
    let describes = |artifact: &Artifact, package: &str| {
        installs(artifact, |file| file.strip_suffix(".pc") == Some(package))
    };
    let has = |artifact: &Artifact, name: &str| {
        artifact.output.libraries.iter().any(|library| library.name == name)
    };
    let foreign = Vec::from_iter(usage.libraries.iter().filter(|name| !has(own, name)));
    let packages = Vec::from_iter(usage.packages.iter().filter(|package| !describes(own, package)));
    // A static library does not carry the names of those that it calls.
    let is_static = own.output.libraries.iter().any(|library| library.linkage == Linkage::Static);
    if !is_static && foreign.is_empty() && packages.is_empty() {
        return Vec::new();
    }
    let closure = plan.closure(unit);
    let needs = || closure.iter().map(|need| artifacts[*need]);
    let is_required = |need: &&usize| {
        is_static
            || foreign.iter().any(|name| has(artifacts[**need], name))
            || packages.iter().any(|package| describes(artifacts[**need], package))
    };
    let mut lines = Vec::from_iter(
        closure
            .iter()
            .filter(is_required)
            .flat_map(|need| libraries("needed-lib", &artifacts[*need].output, &usage.libraries)),
    );
    lines.extend(closure.iter().filter(is_required).flat_map(|need| earlier[*need].clone()));
    // The project names the libraries that the manifest has left out too, and those must not come from the host.
    let allowed = unit.dep.policy.host_libraries();
    // A pinned runtime has a name of its own.
    let is_runtime = |name: &str| own.output.compiler_runtimes.contains_key(&format!("lib{name}"));
    let of_system =
        foreign.iter().filter(|name| !needs().any(|need| has(need, name)) && !is_runtime(name));
    let of_system = of_system.filter(|name| {
        allowed.contains(**name)
            || installs(own, |file| library_name(file) == Some(name))
            || unit.dep.compile().is_none_or(|recipe| !recipe.install.picks())
    });
    lines.extend(
        of_system
            .copied()
            .chain(&own.output.runtime)
            .map(|name| format!("needed-lib dylib={name}")),
    );
    for folder in usage.search_dirs.iter().filter(|folder| *folder != Path::new("lib")) {
        if folder.is_absolute() {
            lines.push(format!("system-search {}", folder.display()));
        } else if own.output.files.keys().any(|path| files::folder_of(path) == folder) {
            lines.push(format!("search {}", folder.display()));
        }
    }
    let missing = packages.iter().filter(|package| !needs().any(|need| describes(need, package)));
    lines.extend(missing.map(|name| format!("system-package {name}")));
    let mut seen = BTreeSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    lines
}
