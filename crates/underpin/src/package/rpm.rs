//! Writes rpm files without rpmbuild.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use ::rpm::{
    BuildConfig, CompressionWithLevel, Dependency, FileOptions, Header, HeaderEntry, IndexData,
    IndexTag, Package, PackageBuilder, SignatureHeaderBuilder,
};
use underpin_base::{Error, Result};
use underpin_engine::manifest::package::Component;

use super::part::{self, Content, DEBUG_FOLDER, Format, Part};
use super::requires::RpmRelation;
use super::rpmbuild::BUILD_HOST;
use super::tree::LICENSES;
use super::{Metadata, version};

pub(super) fn write(metadata: &Metadata<'_>, parts: &[Part<'_>], out: &Path) -> Result<()> {
    parts.iter().try_for_each(|part| {
        package(metadata, part, out)
            .map_err(|error| Error::new(error).about("cannot write the rpm"))
    })
}

fn package(metadata: &Metadata<'_>, part: &Part<'_>, out: &Path) -> Result<(), ::rpm::Error> {
    let name_of = |component| format!("{}{}", metadata.name, part::suffix(component, Format::Rpm));
    let name = name_of(part.component);
    let version = version::for_package_manager(&metadata.project.version);
    let full_version = format!("{version}-{}", metadata.revision);
    let arch = metadata.project.selection.target.arch.name;
    let summary = part.summary(&metadata.summary);
    // Every rpm since version 4 reads gzip, and its encoder is compiled in already.
    let config =
        BuildConfig::v4().compression(CompressionWithLevel::Gzip(6)).source_date(metadata.time);
    let mut builder = PackageBuilder::new(&name, &version, &part.license, arch, &summary);
    builder
        .using_config(config)
        .release(&metadata.revision)
        .description(&metadata.description)
        .packager(&metadata.maintainer)
        .group("System/Libraries")
        .build_host(BUILD_HOST)
        .add_changelog_entry(
            format!("{} - {full_version}", metadata.maintainer),
            format!("- Version {}", metadata.project.version),
            metadata.time,
        );

    if let Some(vendor) = &metadata.vendor {
        builder.vendor(vendor);
    }
    if let Some(url) = &metadata.url {
        builder.url(url);
    }

    // Nothing is provided: a private library must not satisfy another package's needs.
    let mut requires =
        Vec::from_iter(of_files(part, &metadata.install_dir)?.into_iter().map(Dependency::any));
    requires.extend(
        part.needs.iter().map(|component| Dependency::eq(name_of(*component), &full_version)),
    );
    requires
        .extend(metadata.requires.rpm.iter().filter(|_| part.component.is_none()).map(dependency));
    if requires
        .iter()
        .map(|dependency| &dependency.version)
        .chain([&full_version])
        .any(|version| version.contains('~'))
    {
        requires.push(Dependency::rpmlib("TildeInVersions", "4.10.0-1"));
    }
    for dependency in requires {
        builder.requires(dependency);
    }

    let root = part.installed_in(&metadata.install_dir);
    // The folders above belong to the system.
    let owned = match part.component {
        Some(Component::Debug) => root.join(DEBUG_FOLDER).join(".build-id"),
        _ => root.to_owned(),
    };
    for (path, member) in part.members(root) {
        let place = path.to_string_lossy();
        match member.content {
            Content::Folder if !path.starts_with(&owned) => continue,
            Content::Folder => {
                builder.with_dir_entry(FileOptions::dir(place).permissions(member.mode))?
            }
            Content::Link(target) => {
                builder.with_symlink(FileOptions::symlink(place, target.to_string_lossy()))?
            }
            Content::File(file) => {
                let mut options = FileOptions::new(place)
                    .permissions(member.mode)
                    .modified_at(metadata.time.into());
                if path.starts_with(root.join(LICENSES)) {
                    options = options.license();
                }
                builder.with_file(file, options)?
            }
        };
    }
    let mut package = builder.build()?;
    // gdb looks for debug information in one place only.
    if part.component != Some(Component::Debug) {
        make_relocatable(&mut package, root)?;
    }
    package.write_file(out.join(format!("{name}-{full_version}.{arch}.rpm")))
}

/// Lets `rpm --prefix` put the files somewhere other than `root`. The builder has no setting for that.
fn make_relocatable(package: &mut Package, root: &Path) -> Result<(), ::rpm::Error> {
    let region = IndexTag::RPMTAG_HEADERIMMUTABLE;
    let mut entries = package.metadata.header.get_all_entries()?;
    entries.retain(|(tag, _)| *tag != region as u32);
    entries.push((
        IndexTag::RPMTAG_PREFIXES as u32,
        IndexData::StringArray(vec![root.display().to_string()]),
    ));
    let entries = entries.into_iter().map(|(tag, data)| HeaderEntry::new(tag, data));
    package.metadata.header = Header::from_entries(entries, region);
    let header = package.header_bytes()?;
    package.metadata.signature =
        SignatureHeaderBuilder::from_existing(&package.metadata.signature)?
            .set_content_length((header.len() + package.payload.len()) as u64)
            .calculate_digests(&header)
            .build()?;
    Ok(())
}

fn dependency(RpmRelation { name, bound }: &RpmRelation) -> Dependency {
    let Some((operator, version)) = bound else { return Dependency::any(name) };
    match operator.as_str() {
        "<" => Dependency::less(name, version),
        "<=" => Dependency::less_eq(name, version),
        ">=" => Dependency::greater_eq(name, version),
        ">" => Dependency::greater(name, version),
        _ => Dependency::eq(name, version),
    }
}

/// What rpm's own generators, `elfdeps` and `script.req`, require of the system.
fn of_files(part: &Part<'_>, install_dir: &Path) -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for (path, entry) in part.files() {
        let is_executable = entry.mode & 0o111 != 0;
        match &entry.elf {
            // A program that nobody may run needs nothing.
            Some(elf) if elf.dynamic && (is_executable || !elf.interpreter) => {
                for (soname, versions) in &entry.requires {
                    let versions = versions.iter().map(String::as_str).chain([""]);
                    names.extend(versions.map(|version| format!("{soname}({version})(64bit)")));
                }
                names.extend((!elf.old_hash_table).then(|| "rtld(GNU_HASH)".to_owned()));
            }
            None if is_executable => {
                let programs = interpreters(&path)?.into_iter();
                names.extend(
                    programs.filter(|program| !Path::new(program).starts_with(install_dir)),
                );
            }
            _ => {}
        }
    }
    Ok(names)
}

/// The program after `#!`, and that after `env` if its path is absolute.
fn interpreters(script: &Path) -> io::Result<Vec<String>> {
    let mut head = Vec::new();
    fs_err::File::open(script)?.take(256).read_to_end(&mut head)?;
    let head = String::from_utf8_lossy(&head);
    let line = head.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    let is_env = line.split_whitespace().next().is_some_and(|first| first.ends_with("/bin/env"));
    let programs = line.split_whitespace().take(1 + usize::from(is_env));
    Ok(programs.filter(|program| program.starts_with('/')).map(str::to_owned).collect())
}
