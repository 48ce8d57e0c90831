//! The manifest's dependencies as components.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use underpin_base::elf::library_name;
use underpin_base::{Error, Name, Result, Sha256, files};
use underpin_engine::fetch::{self, PatchFile, Source};
use underpin_engine::plan::{Dep, Hashes, Recipe, Selection};
use underpin_engine::store::Output;
use underpin_engine::toolchain::Language;
use underpin_source::{Pinned, Place};

use super::{Component, Download, License, Patch, cpe, locator};

/// A dependency, with what was hashed of it and what its build gave.
pub(crate) struct Native<'a> {
    pub(crate) dep: &'a Dep,
    pub(crate) hashes: &'a Hashes,
    /// The build that says which of the host's archives are linked, if there is one.
    pub(crate) output: Option<&'a Output>,
}

/// Adds the ids of those that were asked for by name, or that no other one needs, to `roots`.
pub(super) fn components(
    selection: &Selection,
    deps: &[Native<'_>],
    roots: &mut BTreeSet<String>,
) -> Result<Vec<Component>> {
    let present = deps.iter().filter(|native| !native.dep.is_absent());
    let present: BTreeMap<&Name, _> = present.map(|native| (&native.dep.name, native)).collect();
    let ids = |names: &[Name]| -> BTreeSet<String> {
        names.iter().filter(|name| present.contains_key(name)).map(id).collect()
    };
    roots.extend(ids(&selection.roots));
    let needed = BTreeSet::from_iter(present.values().flat_map(|native| &native.dep.needs));
    roots.extend(present.keys().copied().filter(|name| !needed.contains(name)).map(id));
    let (mut components, mut parts) = (Vec::new(), BTreeMap::new());
    for Native { dep, hashes, output } in present.values() {
        let mut needs = ids(&dep.needs);
        let compiled = output.iter().flat_map(|output| output.compiled.values());
        let of_host = compiled
            .flat_map(|compiled| &compiled.archives)
            .map(|(path, hash)| host_archive(&files::name_of(path.as_ref()), *hash));
        let of_compiler = output
            .iter()
            .flat_map(|output| &output.compiler_runtimes)
            .map(|(name, version)| compiler_runtime(name, version));
        for part in of_host.chain(of_compiler) {
            needs.insert(part.id.clone());
            parts.insert(part.id.clone(), part);
        }
        let mut component = component(dep, hashes).map_err(|error| error.about(dep.title()))?;
        let languages = output.iter().flat_map(|output| &output.sdk).flat_map(|sdk| &sdk.languages);
        for language in languages {
            component.facts.extend(
                static_runtime(&dep.name, language, &present)
                    .into_iter()
                    .map(|text| ("static-runtime", text)),
            );
        }
        components.push(Component { needs, ..component });
    }
    Ok(components.into_iter().chain(parts.into_values()).collect())
}

/// Says which binaries have the static runtime of `toolkit` inside them. `language` is that of its compiler.
fn static_runtime(
    toolkit: &Name,
    language: &String,
    present: &BTreeMap<&Name, &Native<'_>>,
) -> Vec<String> {
    let row = Language::ALL.map(Language::row).into_iter().find(|row| row.title == language);
    let Some((file, _)) = row.and_then(|row| row.toolkit.as_ref()?.static_runtime) else {
        return Vec::new();
    };
    let (mut users, mut pending) = (BTreeSet::new(), vec![toolkit]);
    while let Some(name) = pending.pop() {
        let direct = present.values().filter(|native| native.dep.needs.contains(name));
        pending.extend(direct.map(|native| &native.dep.name).filter(|user| users.insert(*user)));
    }
    let mut found = Vec::new();
    for (user, output) in users.into_iter().filter_map(|user| Some((user, present[user].output?))) {
        for (path, _) in output
            .compiled
            .iter()
            .filter(|(_, compiled)| compiled.static_runtimes.contains(language))
        {
            found.push(format!("{file} is statically linked into {} of {user}", path.display()));
        }
        if output.runtime.iter().any(|name| library_name(file) == Some(name)) {
            found.push(format!("{file} is statically linked into each program that links {user}"));
        }
    }
    found
}

/// Nothing is known of it but its name and its bytes.
fn host_archive(name: &str, sha256: Sha256) -> Component {
    Component {
        id: format!("host:{name}@{}", sha256.short()),
        name: name.to_owned(),
        sha256: Some(sha256),
        facts: vec![("source", "host-archive".to_owned())],
        ..Component::default()
    }
}

fn compiler_runtime(name: &str, version: &str) -> Component {
    Component {
        id: format!("runtime:{name}@{version}"),
        name: name.to_owned(),
        version: Some(version.to_owned()),
        license: License::read("GPL-3.0-or-later WITH GCC-exception-3.1"),
        purl: Some(locator::purl("generic", name, version, &[])),
        facts: vec![("source", "toolchain".to_owned())],
        ..Component::default()
    }
}

fn id(name: &Name) -> String {
    format!("native:{name}")
}

fn component(dep: &Dep, hashes: &Hashes) -> Result<Component> {
    let patches = dep.source().into_iter().flat_map(|source| &source.patches).zip(&hashes.patches);
    let mut component = Component {
        id: id(&dep.name),
        name: dep.name.to_string(),
        version: Some(dep.version.clone()),
        license: dep.license.as_deref().and_then(License::read),
        cpe: dep.cpe.as_deref().map(cpe::read).transpose()?,
        patches: patches.map(patch).collect(),
        ..Component::default()
    };
    if let Some(local_override) = dep.local_override() {
        component.overridden = true;
        let text =
            format!("built from a local tree, not the pinned source ({})", local_override.origin);
        component.facts.push(("override", text));
    }
    if !dep.ship || dep.in_place() && dep.sdk().is_none() {
        component.external = true;
        component.facts.push(("ship", "false".to_owned()));
    }
    describe_source(dep, hashes, &mut component);
    component.purl = Some(purl(dep, &component)?);
    Ok(component)
}

fn describe_source(dep: &Dep, hashes: &Hashes, component: &mut Component) {
    component
        .facts
        .extend(hashes.folder.iter().map(|tree| ("tree-sha256", tree.sha256().to_string())));
    component.facts.extend(hashes.sdk.map(|hash| ("files-sha256", hash.to_string())));
    let kind = match dep.source().map(|patched| &patched.source) {
        Some(Source::Archive(pinned)) => {
            component.sha256 = Some(pinned.sha256);
            component.downloads.extend(urls(pinned).map(Download::File));
            "archive"
        }
        Some(Source::Git(commit)) => {
            component.downloads.extend(Download::git(&commit.url, &commit.id));
            component.facts.push(("commit", commit.id.clone()));
            "git"
        }
        Some(Source::Folder(_)) => "path",
        None if matches!(dep.recipe, Recipe::Conda(..)) => "conda",
        None => "prebuilt",
    };
    if let Recipe::Conda(_, pinned) = &dep.recipe {
        let packages =
            pinned.listed().map(|(name, version, hash)| format!("{name} {version} sha256:{hash}"));
        component.facts.extend(packages.map(|text| ("conda-package", text)));
    }
    component.facts.push(("source", kind.to_owned()));
}

fn urls(pinned: &Pinned) -> impl Iterator<Item = String> {
    pinned.places.iter().filter_map(|place| match place {
        Place::Remote(url) => locator::public(url.as_str()),
        Place::Local(_) => None,
    })
}

fn patch((patch, sha256): (&fetch::Patch, &Sha256)) -> Patch {
    let written = Path::new(&patch.name);
    Patch {
        name: if written.is_absolute() { files::name_of(written) } else { patch.name.clone() },
        sha256: *sha256,
        fixes: patch.fixes.clone(),
        url: match &patch.file {
            PatchFile::Remote(pinned) => urls(pinned).next(),
            PatchFile::Local(_) => None,
        },
    }
}

fn purl(dep: &Dep, component: &Component) -> Result<String> {
    let Some(written) = &dep.purl else {
        let checksum = component.sha256.map(|hash| ("checksum", format!("sha256:{hash}")));
        let place = component.downloads.first().map(Download::qualifier);
        let qualifiers: Vec<_> = checksum.into_iter().chain(place).collect();
        return Ok(locator::purl("generic", dep.name.as_str(), &dep.version, &qualifiers));
    };
    let parts = written.strip_prefix("pkg:").and_then(|rest| rest.split_once('/'));
    if parts.is_some_and(|(kind, name)| !kind.is_empty() && !name.is_empty())
        && !written.contains(char::is_whitespace)
    {
        return Ok(written.clone());
    }
    Err(Error::new("`purl` is not a package URL")
        .hint("write it like `pkg:github/OWNER/NAME@v{version}`"))
}
