//! Writes deb files without dpkg: an `ar` archive of a version, a control tar and a data tar.

use std::io::{self, Write};
use std::path::Path;

use underpin_base::{Error, Result, bail, error, files};

use super::part::{self, Content, Format, Members, Part};
use super::tarball::{self, Compression};
use super::tree::LICENSES;
use super::{Metadata, dpkg, shlibs, version};

pub(super) fn write(metadata: &Metadata<'_>, parts: &[Part<'_>], out: &Path) -> Result<()> {
    let name = metadata.name.to_ascii_lowercase().replace('_', "-");
    if name.len() < 2 {
        return Err(error!("`{name}` is too short for a deb's name")
            .hint("give a longer one as `package.name`"));
    }
    let version = version::for_package_manager(&metadata.project.version);
    if !version.starts_with(|c: char| c.is_ascii_digit()) {
        bail!(
            "a deb's version must start with a digit, and the project's is `{}`",
            metadata.project.version
        );
    }
    let deb = Deb {
        metadata,
        name,
        version: format!("{version}-{}", metadata.revision),
        arch: dpkg::debian_arch(metadata.project.selection.target.arch.name),
    };
    parts.iter().try_for_each(|part| deb.package(part, out))
}

struct Deb<'a> {
    metadata: &'a Metadata<'a>,
    name: String,
    version: String,
    arch: &'static str,
}

impl Deb<'_> {
    fn package(&self, part: &Part<'_>, out: &Path) -> Result<()> {
        let metadata = self.metadata;
        let name = format!("{}{}", self.name, part::suffix(part.component, Format::Deb));
        let scratch = metadata.project.workspace.cache.scratch()?;
        let add = |members: &mut Members, folder: &Path, file: &str, content: &[u8]| {
            let path = scratch.path().join(file);
            part::add(members, &folder.join(file), 0o644, Content::File(path.clone()));
            fs_err::write(path, content)
        };
        let mut data = part.members(part.installed_in(&metadata.install_dir));
        let doc = Path::new("/usr/share/doc").join(&name);
        add(&mut data, &doc, "copyright", self.copyright(&part.license).as_bytes())?;
        add(&mut data, &doc, "changelog.Debian.gz", &self.changelog(&name)?)?;
        let mut control = Members::new();
        add(&mut control, Path::new(""), "control", self.control(&name, part, &data)?.as_bytes())?;

        let inner = ["debian-binary", "control.tar.gz", "data.tar.gz"]
            .map(|name| scratch.path().join(name));
        fs_err::write(&inner[0], "2.0\n")?;
        tarball::create(&inner[1], &control, metadata.time, Compression::Gzip)?;
        tarball::create(&inner[2], &data, metadata.time, Compression::Gzip)?;
        let mut deb =
            fs_err::File::create(out.join(format!("{name}_{}_{}.deb", self.version, self.arch)))?;
        deb.write_all(b"!<arch>\n")?;
        inner.iter().try_for_each(|path| append(&mut deb, path, metadata.time))
    }

    fn control(&self, name: &str, part: &Part<'_>, data: &Members) -> Result<String> {
        let metadata = self.metadata;
        let mut kibibytes = 0;
        for member in data.values() {
            kibibytes += match &member.content {
                Content::File(file) => fs_err::metadata(file)?.len().div_ceil(1024),
                _ => 1,
            };
        }
        let suffix = part::suffix(part.component, Format::Deb);
        let section = match suffix {
            "-lib" => "libs",
            "-dev" => "libdevel",
            "-dbg" => "debug",
            _ => "misc",
        };
        let lines = metadata.description.lines();
        let description: String =
            lines.map(|line| format!("\n {}", if line.is_empty() { "." } else { line })).collect();
        let fields = [
            ("Package", name.to_owned()),
            ("Version", self.version.clone()),
            ("Architecture", self.arch.to_owned()),
            ("Maintainer", metadata.maintainer.clone()),
            ("Installed-Size", kibibytes.to_string()),
            ("Depends", self.depends(part)?),
            ("Section", section.to_owned()),
            ("Priority", "optional".to_owned()),
            ("Homepage", metadata.url.clone().unwrap_or_default()),
            ("Vendor", metadata.vendor.clone().unwrap_or_default()),
            ("Description", part.summary(&metadata.summary) + &description),
        ];
        let given = fields.iter().filter(|(_, value)| !value.is_empty());
        Ok(given.map(|(field, value)| format!("{field}: {value}\n")).collect())
    }

    fn depends(&self, part: &Part<'_>) -> Result<String> {
        let mut depends = shlibs::depends(self.metadata, part)?;
        for component in &part.needs {
            let suffix = part::suffix(*component, Format::Deb);
            depends.insert(format!("{}{suffix} (= {})", self.name, self.version));
        }
        if part.component.is_none() {
            depends.extend(self.metadata.requires.deb.iter().cloned());
        }
        Ok(Vec::from_iter(depends).join(", "))
    }

    /// Debian wants a pointer to its own copy of each of the commonest licences.
    fn copyright(&self, license: &str) -> String {
        const COMMON: [&str; 6] = ["Apache-2.0", "GPL-2", "GPL-3", "LGPL-2.1", "LGPL-3", "MPL-2.0"];
        let texts = self.metadata.install_dir.join(LICENSES);
        let mut text = format!(
            "License: {license}\n\nThe copyright notices and licence texts are in\n{}\n",
            texts.display()
        );
        for common in COMMON {
            if license.split([' ', '(']).any(|id| id.starts_with(common)) {
                text += &format!("See also /usr/share/common-licenses/{common}\n");
            }
        }
        text
    }

    fn changelog(&self, name: &str) -> Result<Vec<u8>> {
        let metadata = self.metadata;
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        writeln!(
            gzip,
            "{name} ({}) unstable; urgency=medium\n\n  * Version {}.\n\n -- {}  {}",
            self.version,
            metadata.project.version,
            metadata.maintainer,
            metadata.date()?
        )?;
        Ok(gzip.finish()?)
    }
}

/// Adds a file to an `ar` archive, whose fields have fixed widths and whose members have even lengths.
fn append(deb: &mut fs_err::File, path: &Path, time: u32) -> Result<()> {
    let mut file = fs_err::File::open(path)?;
    let (name, size) = (files::name_of(path), file.metadata()?.len());
    if size > 9_999_999_999 {
        return Err(Error::new("a deb holds at most 10 GB").hint("split it with `package.split`"));
    }
    writeln!(deb, "{name:16}{time:<12}0     0     100644  {size:<10}`")?;
    io::copy(&mut file, deb)?;
    if size % 2 == 1 {
        deb.write_all(b"\n")?;
    }
    Ok(())
}
