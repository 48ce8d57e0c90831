//! Recognises a wheel or a conda package, and describes it as a prebuilt SDK.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::{is_shared_library, library_name};
use underpin_base::{Elf, Error, Result, files};
use underpin_engine::manifest::Policy;
use underpin_engine::sdk::is_for_headers;
use underpin_engine::toolchain::Language;

pub(super) struct Vendor {
    /// As in "it is a wheel".
    pub(super) kind: &'static str,
    pub(super) version: Option<String>,
    pub(super) purl: Option<String>,
    /// The rest of its entry.
    pub(super) lines: String,
}

/// What a package says of itself.
struct Metadata {
    is_wheel: bool,
    name: Option<String>,
    version: Option<String>,
    license: Option<String>,
}

/// The name and version in the file name of such a package.
pub(super) fn named_by(path: &str) -> Option<(&str, &str)> {
    let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
    if let Some(stem) = file.strip_suffix(".whl") {
        let mut parts = stem.split('-');
        return parts.next().zip(parts.next());
    }
    let is_in_channel =
        ["/noarch", "/linux-64", "/linux-aarch64"].iter().any(|end| folder.ends_with(end));
    let stem =
        file.strip_suffix(".conda").or(file.strip_suffix(".tar.bz2").filter(|_| is_in_channel))?;
    stem.rsplit_once('-')?.0.rsplit_once('-')
}

fn metadata(tree: &Path, listing: &[PathBuf]) -> Result<Option<Metadata>> {
    if let Some(index) = files::read_json::<serde_json::Value>(&tree.join("info/index.json")) {
        let [name, version, license] =
            ["name", "version", "license"].map(|key| index[key].as_str().map(str::to_owned));
        return Ok(Some(Metadata { is_wheel: false, name, version, license }));
    }
    let is_wheels = |path: &&PathBuf| {
        path.ends_with("METADATA")
            && path.iter().count() == 2
            && files::folder_of(path).extension() == Some("dist-info".as_ref())
    };
    let Some(file) = listing.iter().find(is_wheels) else { return Ok(None) };
    let text = files::read_text(&tree.join(file), files::MAX_TEXT_BYTES)?;
    let field = |name: &str| {
        let mut head = text.lines().take_while(|line| !line.is_empty());
        let value = head.find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?.trim();
        (!value.is_empty() && value != "UNKNOWN").then(|| value.to_owned())
    };
    let license = field("License-Expression").or(field("License"));
    Ok(Some(Metadata { is_wheel: true, name: field("Name"), version: field("Version"), license }))
}

/// The libraries that a user would link, by their name for `-l`: those that are called as the package is, or else all.
fn libraries<'a>(listing: &'a [PathBuf], package: &str) -> BTreeMap<String, &'a Path> {
    let mut found = BTreeMap::new();
    for path in listing {
        let (file, folder) = (files::name_of(path), files::name_of(files::folder_of(path)));
        let Some(name) = library_name(&file) else { continue };
        // auditwheel puts what it has grafted into `NAME.libs`.
        let is_grafted = path.iter().any(|part| {
            part.to_str().is_some_and(|part| part.ends_with(".libs") && !part.starts_with('.'))
        });
        let is_module = name.contains(".cpython") || name.ends_with(".abi3");
        let is_twin = |other: &&Path| is_shared_library(other) || !is_shared_library(path);
        if !is_module
            && !["plugins", "stubs"].contains(&&*folder)
            && !found.get(&(is_grafted, name.to_owned())).is_some_and(is_twin)
        {
            found.insert((is_grafted, name.to_owned()), path.as_path());
        }
    }
    let words = Vec::from_iter(
        package.split(['-', '_']).map(|word| word.strip_prefix("lib").unwrap_or(word)),
    );
    if found.keys().any(|(is_grafted, _)| !is_grafted) {
        found.retain(|(is_grafted, _), _| !is_grafted);
    }
    if found.keys().any(|(_, name)| words.contains(&&**name)) {
        found.retain(|(_, name), _| words.contains(&&**name));
    }
    found.into_iter().map(|((_, name), path)| (name, path)).collect()
}

/// What these libraries need, themselves or through others, that neither the package nor every system has.
fn needs_of<'a>(
    tree: &Path,
    listing: &'a [PathBuf],
    mut pending: Vec<&'a Path>,
) -> Result<BTreeSet<String>> {
    let (mut seen, mut missing) = (BTreeSet::new(), BTreeSet::new());
    while let Some(path) = pending.pop() {
        if !seen.insert(path) || !tree.join(path).is_file() {
            continue;
        }
        for name in Elf::open(&tree.join(path))?.into_iter().flat_map(|elf| elf.needed) {
            match listing.iter().find(|other| other.ends_with(&name)) {
                Some(other) => pending.push(other),
                None if Policy::default().allows_system(&name) => {}
                None => _ = missing.insert(name),
            }
        }
    }
    Ok(missing)
}

/// `None` for any other archive.
pub(super) fn recognise(tree: &Path) -> Result<Option<Vendor>> {
    let listing = files::list(tree, |_| false)?;
    let Some(Metadata { is_wheel, name, version, license }) = metadata(tree, &listing)? else {
        return Ok(None);
    };
    let kind = if is_wheel { "a wheel" } else { "a conda package" };
    let usable = Vec::from_iter(
        listing
            .iter()
            .filter(|path| tree.join(path).is_file() && !path.starts_with("info"))
            .cloned(),
    );
    let libs = libraries(&usable, name.as_deref().unwrap_or_default());
    let mut headers: BTreeMap<&Path, &Path> = BTreeMap::new();
    for path in &usable {
        if let Some(folder) =
            path.ancestors().skip(1).filter(|folder| is_for_headers(folder)).last()
        {
            headers.entry(folder).or_insert(path.strip_prefix(folder).unwrap_or(path));
        }
    }
    if libs.is_empty() && headers.is_empty() {
        return Err(Error::new(format!("it is {kind} with no library to link and no header"))
            .hint("take the package that has the native library; `prebuilt.conda` combines several conda packages"));
    }
    let text = |path: &Path| path.display().to_string();
    let lib_dirs = BTreeSet::from_iter(libs.values().map(|path| text(files::folder_of(path))));
    let lists = [
        ("system-libs", Vec::from_iter(needs_of(tree, &usable, libs.values().copied().collect())?)),
        ("prebuilt.libs", libs.keys().cloned().collect()),
        (
            "prebuilt.headers",
            headers.values().take(usize::from(libs.is_empty())).map(|path| text(path)).collect(),
        ),
        (
            "prebuilt.lib-dirs",
            lib_dirs.into_iter().filter(|folder| !["", "lib"].contains(&&**folder)).collect(),
        ),
        (
            "prebuilt.include-dirs",
            headers.keys().map(|path| text(path)).filter(|folder| folder != "include").collect(),
        ),
    ];
    let mut lines = String::new();
    if let Some(license) = license {
        lines += &format!("license = {}\n", toml::Value::from(super::literal(&license)?));
    }
    for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        let list: Vec<String> =
            list.iter().map(|item| super::literal(item)).collect::<Result<_>>()?;
        lines += &format!("{key} = {}\n", toml::Value::from(list));
    }
    // A compiler works only among the rest of its toolkit.
    if Language::ALL.iter().any(|language| language.driver_in(tree).is_some()) {
        lines += "prebuilt.copy = false\n";
    }
    let name =
        name.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)));
    let purl = name.map(|name| match is_wheel {
        true => format!("pkg:pypi/{}@{{version}}", name.to_lowercase().replace('_', "-")),
        false => format!("pkg:conda/{name}@{{version}}"),
    });
    Ok(Some(Vendor {
        kind,
        version: version.and_then(|text| super::version(&text).ok()),
        purl,
        lines,
    }))
}
