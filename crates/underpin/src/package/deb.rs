//! Writes deb files without dpkg: an `ar` archive of a version, a control tar and a data tar.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use underpin_base::{Error, Result, bail, error, files};
use underpin_engine::manifest::Policy;

use super::part::{self, Content, Format, Members, Part};
use super::tarball::{self, Compression};
use super::{Metadata, notices, version};

/// The GCC release that brought each `GLIBCXX_3.4.N`.
const GLIBCXX: [(u32, &str); 12] = [
    (21, "5.2"),
    (22, "6"),
    (23, "7"),
    (25, "8"),
    (26, "9"),
    (27, "9.1"),
    (28, "10.2"),
    (29, "11"),
    (30, "12"),
    (31, "13"),
    (33, "14"),
    (34, "15"),
];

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
        arch: match metadata.project.selection.target.arch.name {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        },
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
        add(&mut data, &doc, "copyright", self.copyright().as_bytes())?;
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
            ("Description", part.summary(&metadata.summary) + &description),
        ];
        let given = fields.iter().filter(|(_, value)| !value.is_empty());
        Ok(given.map(|(field, value)| format!("{field}: {value}\n")).collect())
    }

    /// Debian names packages, not libraries. The host's dpkg is not asked, or the host would show in the result.
    fn depends(&self, part: &Part<'_>) -> Result<String> {
        let mut depends: BTreeSet<String> = BTreeSet::new();
        for component in &part.needs {
            let suffix = part::suffix(*component, Format::Deb);
            depends.insert(format!("{}{suffix} (= {})", self.name, self.version));
        }
        let mut glibc: Option<Vec<u32>> = None;
        for (soname, versions) in part.requirements() {
            let newest = |start: &str| {
                let numbers = |text: &str| text.split('.').map(|n| n.parse().ok()).collect();
                let all = versions.iter().filter_map(|name| numbers(name.strip_prefix(start)?));
                all.max().unwrap_or_else(Vec::<u32>::new)
            };
            match (self.metadata.table.deb_depends.get(&soname), soname.as_str()) {
                (Some(named), _) if named.get_ref().contains(char::is_control) => {
                    let manifest = &self.metadata.project.workspace.manifest;
                    return manifest.refuse(named, "a dependency of a deb must be one line");
                }
                (Some(named), _) => _ = depends.insert(named.get_ref().trim().to_owned()),
                (_, "libgcc_s.so.1") => _ = depends.insert("libgcc-s1".to_owned()),
                (_, "libstdc++.so.6") => {
                    let needed = newest("GLIBCXX_3.4.");
                    let release = GLIBCXX.iter().rfind(|(first, _)| needed.first() >= Some(first));
                    depends.insert(at_least("libstdc++6", release.map_or("", |(_, gcc)| gcc)));
                }
                (_, soname) if is_glibc(soname) => {
                    // Packed relocations have a version of their own, which came with 2.36.
                    let relr = versions.contains("GLIBC_ABI_DT_RELR").then(|| vec![2, 36]);
                    glibc = glibc.max(Some(newest("GLIBC_"))).max(relr);
                }
                (None, _) => {
                    let error = error!(
                        "the deb needs {soname}, and underpin does not know which package has it"
                    );
                    return Err(error.hint(format!(
                        "name it in `[package]`: `deb-depends.\"{soname}\" = \"PACKAGE\"`, or \"\" for none"
                    )));
                }
            }
        }
        if let Some(numbers) = glibc {
            let numbers: Vec<String> = numbers.iter().map(u32::to_string).collect();
            depends.insert(at_least("libc6", &numbers.join(".")));
        }
        depends.remove("");
        Ok(Vec::from_iter(depends).join(", "))
    }

    /// Debian wants a pointer to its own copy of each of the commonest licences.
    fn copyright(&self) -> String {
        const COMMON: [&str; 6] = ["Apache-2.0", "GPL-2", "GPL-3", "LGPL-2.1", "LGPL-3", "MPL-2.0"];
        let license = self.metadata.license();
        let texts = self.metadata.install_dir.join(notices::LICENSES);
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

/// Apart from the compiler's two, the libraries that every binary may need are glibc's.
fn is_glibc(soname: &str) -> bool {
    Policy::default().allows_system(soname)
}

fn at_least(package: &str, version: &str) -> String {
    match version {
        "" => package.to_owned(),
        version => format!("{package} (>= {version})"),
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
