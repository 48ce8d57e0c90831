//! The Debian packages that a deb's binaries need, as `dpkg-shlibdeps` derives them.
//!
//! Those of glibc and GCC come from tables, so that they are the same on any host and for any target.

use std::collections::{BTreeMap, BTreeSet};

use underpin_base::{Error, Result, error, process};
use underpin_engine::audit::glibc_release;
use underpin_engine::manifest::{Policy, numbers};

use super::Metadata;
use super::dpkg::{self, Minimum};
use super::part::Part;
use super::requires::{DEB_RULE, is_deb};

/// For each `GLIBCXX_3.4.N` from which on it differs, the release that Debian asks for.
#[rustfmt::skip]
const GLIBCXX: [(u64, &str); 23] = [
    (0, "4.1.1"), (9, "4.2.1"), (10, "4.3"), (11, "4.4"), (13, "4.4.2"), (14, "4.5"), (15, "4.6"), (17, "4.7"),
    (18, "4.8"), (20, "4.9"), (21, "5.2"), (22, "6"), (23, "10.2"), (24, "7"), (25, "8"), (26, "9"), (27, "9.1"),
    (28, "10.2"), (29, "11"), (30, "12"), (31, "13"), (33, "14"), (34, "15"),
];

/// The same for each `CXXABI_1.3.N`.
#[rustfmt::skip]
const CXXABI: [(u64, &str); 9] = [
    (0, "4.1.1"), (2, "4.3"), (9, "5"), (10, "6"), (11, "10.2"), (12, "9"), (13, "11"), (14, "13"), (15, "14"),
];

/// From this glibc on, the headers turn constants such as `PTHREAD_STACK_MIN` into calls of `sysconf`.
const NEW_SYSCONF: &str = "2.34";

pub(super) fn depends(metadata: &Metadata<'_>, part: &Part<'_>) -> Result<BTreeSet<String>> {
    let imports = BTreeSet::from_iter(
        part.files().flat_map(|(_, entry)| &entry.elf).flat_map(|elf| &elf.imports),
    );
    let (mut depends, mut minimums) = (BTreeSet::new(), Vec::new());
    for (soname, versions) in part.requirements() {
        let mut known = |package: &str, oldest: &str, release: fn(&str) -> Option<&str>| {
            let releases = versions.iter().filter_map(|version| release(version)).chain([oldest]);
            minimums.extend(releases.map(|release| Minimum::of(package, release)));
        };
        match (metadata.table.deb_depends.get(&soname), soname.as_str()) {
            (Some(named), _) if named.get_ref().is_empty() => {}
            (Some(named), _) if !named.get_ref().split(',').all(is_deb) => {
                let manifest = &metadata.project.workspace.manifest;
                return manifest.refuse(named, DEB_RULE);
            }
            (Some(named), _) => _ = depends.insert(named.get_ref().trim().to_owned()),
            (_, "libgcc_s.so.1") => known("libgcc-s1", "3.0", libgcc_release),
            (_, "libstdc++.so.6") => known("libstdc++6", "4.1.1", libstdcxx_release),
            // The other libraries that every binary may need are glibc's.
            (_, soname) if Policy::default().allows_system(soname) => {
                let is_arm = metadata.project.selection.target.arch.name == "aarch64";
                known("libc6", if is_arm { "2.17" } else { "2.2.5" }, glibc_release);
                if imports.iter().any(|(name, _)| name.trim_start_matches('_') == "sysconf")
                    && has_new_sysconf(metadata)?
                {
                    minimums.push(Minimum::of("libc6", NEW_SYSCONF));
                }
                if versions.contains("GLIBC_PRIVATE") {
                    let minor = glibc_minor(metadata)?;
                    depends.extend([
                        format!("libc6 (>> 2.{minor})"),
                        format!("libc6 (<< 2.{})", minor + 1),
                    ]);
                }
            }
            (None, _) => {
                let found =
                    is_the_hosts(metadata, &soname).then(|| dpkg::minimums(&soname, &imports));
                minimums.extend(found.flatten().ok_or_else(|| unknown(&soname))?);
            }
        }
    }
    let mut newest: BTreeMap<String, Minimum> = BTreeMap::new();
    minimums.sort_by(|a, b| dpkg::compare(&a.version, &b.version));
    newest.extend(minimums.into_iter().map(|minimum| (minimum.template.clone(), minimum)));
    depends.extend(newest.values().flat_map(Minimum::relations));
    depends.remove("");
    Ok(depends)
}

fn unknown(soname: &str) -> Error {
    error!("the deb needs {soname}, and underpin does not know which package has it").hint(format!(
        "name it in `[package]`: `deb-depends.\"{soname}\" = \"PACKAGE\"`, or \"\" for none"
    ))
}

/// Only then does this machine's dpkg describe the library that was linked.
fn is_the_hosts(metadata: &Metadata<'_>, soname: &str) -> bool {
    let toolchain = &metadata.plan.toolchain;
    let mut sdks = metadata.plan.sdk_roots().into_iter();
    !toolchain.target.is_cross()
        && toolchain.pins.is_none()
        && toolchain.setup.sysroot.is_none()
        && !sdks.any(|(_, root)| {
            ["lib", "lib64"].iter().any(|folder| root.join(folder).join(soname).exists())
        })
}

/// `GCC_4.2.0` is 4.2, and `GCC_7.0.0` is 7.
fn libgcc_release(version: &str) -> Option<&str> {
    let Some(number) = version.strip_prefix("GCC_") else {
        return version.starts_with("GLIBC_").then_some("4.2");
    };
    match numbers(number)?[..] {
        [major, ..] if major >= 5 => number.split('.').next(),
        [_, _, 0] => number.strip_suffix(".0"),
        _ => Some(number),
    }
}

fn libstdcxx_release(version: &str) -> Option<&str> {
    let (table, number) = match version.split_once('_')? {
        ("CXXABI", "FLOAT128") => return Some("5"),
        ("CXXABI", "TM_1") => return Some("4.7"),
        ("CXXABI", number) => (&CXXABI[..], number),
        (_, number) => (&GLIBCXX[..], number),
    };
    let last = numbers(number)?.get(2).copied().unwrap_or(0);
    table.iter().rfind(|(first, _)| last >= *first).map(|(_, release)| *release)
}

/// A manifest that promises an older glibc has the last word.
fn has_new_sysconf(metadata: &Metadata<'_>) -> Result<bool> {
    let promised = metadata.plan.selection.policy(&metadata.project.workspace.manifest).max_glibc;
    let is_new = |release: String| numbers(&release) >= numbers(NEW_SYSCONF);
    Ok(promised.map(String::from).is_none_or(is_new)
        && is_new(format!("2.{}", glibc_minor(metadata)?)))
}

/// The second number of the glibc that the binaries were built with.
fn glibc_minor(metadata: &Metadata<'_>) -> Result<u64> {
    let toolchain = &metadata.plan.toolchain;
    let minor = match &toolchain.pins {
        Some(pins) => numbers(&pins.glibc.to_string()).and_then(|numbers| numbers.get(1).copied()),
        None => {
            let cc = toolchain.programs.cc();
            let mut command = toolchain.programs.command(&cc.program);
            command.args(&cc.arguments).args([
                "-E",
                "-dM",
                "-include",
                "features.h",
                "-xc",
                "/dev/null",
            ]);
            let macros = process::text(&mut command)?;
            macros
                .lines()
                .find_map(|line| line.strip_prefix("#define __GLIBC_MINOR__ ")?.parse().ok())
        }
    };
    minor.ok_or_else(|| Error::new("cannot tell which glibc the compiler uses"))
}
