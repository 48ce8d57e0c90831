//! Writes rpm files without rpmbuild.

use std::path::Path;

use ::rpm::{BuildConfig, CompressionWithLevel, Dependency, FileOptions, PackageBuilder};
use underpin_base::{Error, Result};
use underpin_engine::manifest::package::Component;

use super::part::{self, Content, DEBUG_FOLDER, Format, Part};
use super::rpmbuild::BUILD_HOST;
use super::{Metadata, notices, version};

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
    let mut builder = PackageBuilder::new(&name, &version, &metadata.license(), arch, &summary);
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

    for component in &part.needs {
        builder.requires(Dependency::eq(name_of(*component), &full_version));
    }
    // Nothing is provided: a private library must not satisfy another package's needs.
    for (soname, versions) in part.requirements() {
        for version in versions.iter().map(String::as_str).chain([""]) {
            builder.requires(Dependency::any(format!("{soname}({version})(64bit)")));
        }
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
                if path.starts_with(root.join(notices::LICENSES)) {
                    options = options.license();
                }
                builder.with_file(file, options)?
            }
        };
    }
    builder.build()?.write_file(out.join(format!("{name}-{full_version}.{arch}.rpm")))
}
