//! The first half of evaluation: what the manifest alone says of each selected dependency.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use underpin_base::{Error, Name, Result, Sha256, files};
use underpin_source::patch::{self, PatchOptions};
use underpin_source::{Pinned, Place};

use super::dep::{self, NO_VERSION};
use super::overrides::Overrides;
use super::placeholders;
use super::selection::{Machine, Selection};
use crate::fetch::{Commit, Patch, PatchFile, PatchedSource, Source};
use crate::manifest::forms::Version;
use crate::manifest::prebuilt::Prebuilt;
use crate::manifest::{Manifest, PatchForm, Value, expand, raw};

/// The keys that are read here. The others may refer to an SDK, which has to be looked for first.
#[rustfmt::skip]
const KEYS: [&str; 11] = ["url", "sha256", "token-env", "git", "rev", "path", "patches", "needs", "tools", "prebuilt", "optional"];

/// A dependency's version, source and needs.
#[derive(Debug)]
pub struct Declared {
    pub name: Name,
    pub version: Option<String>,
    pub needs: Vec<Name>,
    pub tools: Vec<Name>,
    /// `None` for an SDK on this machine.
    pub source: Option<PatchedSource>,
    /// Where the list of patches stands in the manifest.
    pub patches_span: Option<Range<usize>>,
    pub(super) prebuilt: Option<Box<Prebuilt>>,
    pub(super) optional: bool,
    /// The other keys, with their placeholders.
    pub(super) rest: Value,
}

impl Declared {
    /// What must come before it among the dependencies of its own machine.
    fn before(&self, selection: &Selection) -> impl Iterator<Item = &Name> {
        let for_build = selection.machine == Machine::Build;
        self.needs.iter().chain(self.tools.iter().filter(move |_| for_build))
    }

    /// Its other keys. Placeholders are still in them.
    pub fn settings(&self, manifest: &Manifest) -> Result<raw::Dep> {
        manifest.document.typed(self.rest.clone())
    }

    /// Its `prebuilt` table, if that names conda packages.
    pub fn conda(&self) -> Option<&Prebuilt> {
        self.prebuilt.as_deref().filter(|spec| !spec.conda.is_empty())
    }

    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or(NO_VERSION)
    }

    pub fn title(&self) -> String {
        dep::title(&self.name, self.version())
    }
}

/// The selected dependencies and all that they need, each after its needs.
pub fn declare(manifest: &Manifest, selection: &Selection) -> Result<Vec<Declared>> {
    let overrides = Overrides::new(manifest, selection);
    let reader = Reader { manifest, selection };
    let mut ordered: Vec<Declared> = Vec::new();
    let mut seen: BTreeMap<Name, bool> = BTreeMap::new();
    // An explicit stack: a chain of needs can be thousands long.
    let mut path: Vec<(Declared, usize)> = Vec::new();
    let mut roots = selection.roots.iter().collect::<BTreeSet<&Name>>().into_iter();
    loop {
        let name: Name = match path.last_mut() {
            Some((dep, next)) => {
                *next += 1;
                let Some(name) = dep.before(selection).nth(*next - 1).cloned() else {
                    seen.insert(dep.name.clone(), true);
                    ordered.extend(path.pop().map(|(dep, _)| dep));
                    continue;
                };
                name
            }
            None => match roots.next() {
                Some(root) => root.clone(),
                None => return Ok(ordered),
            },
        };
        match (seen.get(&name), manifest.dep_table(&name)) {
            (None, Some(written)) => {
                path.push((reader.dep(&name, overrides.apply(&name, written)?)?, 0));
                seen.insert(name, false);
            }
            (Some(false), Some(written)) => {
                let names = path.iter().map(|(dep, _)| dep.name.as_str());
                let cycle: Vec<&str> = names.skip_while(|other| *other != name.as_str()).collect();
                let line = written
                    .get_ref()
                    .get("needs")
                    .or(written.get_ref().get("tools"))
                    .unwrap_or(written);
                return manifest.refuse(
                    line,
                    format!("the dependencies form a cycle: {} -> {name}", cycle.join(" -> ")),
                );
            }
            _ => {}
        }
    }
}

/// The same, followed by the tools of those dependencies with all that the tools need.
pub fn declare_with_tools(manifest: &Manifest, selection: &Selection) -> Result<Vec<Declared>> {
    let mut all = declare(manifest, selection)?;
    let tools = selection.of_tools(all.iter().flat_map(|dep| &dep.tools))?;
    all.extend(declare(manifest, &tools)?);
    Ok(all)
}

struct Reader<'a> {
    manifest: &'a Manifest,
    selection: &'a Selection,
}

impl Reader<'_> {
    fn dep(&self, name: &Name, mut rest: Value) -> Result<Declared> {
        let (manifest, whole) = (self.manifest, Spanned::new(rest.span(), ()));
        let (mut own, mut version) = (DeTable::new(), None);
        if let DeValue::Table(table) = rest.get_mut() {
            table.remove("overrides");
            version = self.version(table)?;
            own.extend(KEYS.iter().filter_map(|key| table.remove_entry(*key)));
        }
        let mut own = Spanned::new(whole.span(), DeValue::Table(own));
        let lookup =
            |name: &str| placeholders::value(name, self.selection, version.as_deref(), None);
        expand::strings(&manifest.document, &mut own, &lookup)?;
        let raw: raw::Dep = manifest.document.typed(own)?;

        let mut source = self.source(name, &raw, &whole)?;
        if let Some(Source::Archive(pinned)) = &mut source {
            pinned.version.clone_from(&version);
            pinned.may_push = raw.prebuilt.as_ref().is_none_or(|spec| spec.get_ref().push);
        }
        if version.is_none() && matches!(source, Some(Source::Archive(_) | Source::Git(_))) {
            return manifest.refuse(&whole, format!("{name} needs a `version`"));
        }
        let patches =
            raw.patches.as_ref().map(|list| manifest.at(list, self.patches(&list.get_ref().0)));
        let patches = patches.transpose()?.unwrap_or_default();
        let names = |list: &[Spanned<String>]| {
            let names = list.iter().map(|name| manifest.dep(name.get_ref()).cloned());
            names.collect::<Result<BTreeSet<Name>>>().map(Vec::from_iter)
        };
        if let (Some(tool), Some(_)) = (raw.tools.first(), &raw.prebuilt) {
            return manifest.refuse(tool, format!("{name} is prebuilt, so it runs no `tools`"));
        }
        Ok(Declared {
            name: name.clone(),
            version,
            needs: names(&raw.needs)?,
            tools: names(&raw.tools)?,
            source: source.map(|source| PatchedSource {
                source,
                patches,
                local_override: None,
                replaced_folder: None,
            }),
            patches_span: raw.patches.as_ref().map(Spanned::span),
            prebuilt: raw.prebuilt.map(|spec| Box::new(spec.into_inner())),
            optional: raw.optional,
            rest,
        })
    }

    /// Takes `version` or `version-file` out of the table.
    fn version(&self, table: &mut DeTable<'static>) -> Result<Option<String>> {
        let (manifest, document) = (self.manifest, &self.manifest.document);
        let lookup = |name: &str| placeholders::value(name, self.selection, None, None);
        let value = match (table.remove("version"), table.remove("version-file")) {
            (None, None) => return Ok(None),
            (Some(_), Some(file)) => {
                return manifest.refuse(&file, "give `version` or `version-file`, not both");
            }
            (Some(mut value), None) => {
                expand::strings(document, &mut value, &lookup).map(|()| value)?
            }
            (None, Some(mut file)) => {
                expand::strings(document, &mut file, &lookup)?;
                let read = manifest.version_in(file.get_ref().as_str().unwrap_or_default());
                Spanned::new(file.span(), DeValue::String(manifest.at(&file, read)?.into()))
            }
        };
        document.typed(value).map(|Version(version)| Some(version))
    }

    fn source(&self, name: &Name, raw: &raw::Dep, whole: &Spanned<()>) -> Result<Option<Source>> {
        let manifest = self.manifest;
        if let (None, Some(sha256)) = (&raw.url, &raw.sha256) {
            return manifest
                .refuse(sha256, "`sha256` pins the file at `url`, and there is no `url`");
        }
        if let (None, Some(rev)) = (&raw.git, &raw.rev) {
            return manifest.refuse(rev, "`rev` pins a commit of `git`, and there is no `git`");
        }
        if let Some(prebuilt) = &raw.prebuilt {
            manifest.at(prebuilt, check_prebuilt(prebuilt.get_ref(), raw))?;
        }
        let is_looked_for =
            raw.prebuilt.as_ref().is_some_and(|spec| spec.get_ref().conda.is_empty());
        if raw.optional && (!is_looked_for || raw.url.is_some()) {
            return manifest.refuse(
                whole,
                format!("{name} is not looked for on this machine, so it cannot be `optional`"),
            );
        }
        let source = match (&raw.url, &raw.git, &raw.path) {
            (None, None, None) if raw.prebuilt.is_some() => return Ok(None),
            (Some(urls), None, None) => {
                let sha256 = raw.sha256.as_ref().map(|hash| *hash.get_ref());
                let pinned = self.pinned(&urls.get_ref().0, sha256, &raw.token_env);
                manifest.at(urls, pinned).map(Source::Archive)
            }
            (None, Some(git), None) => {
                let Some(rev) = &raw.rev else {
                    return manifest.refuse(git, "`git` needs `rev`, a full commit id");
                };
                let commit = Commit::new(manifest.folder(), git.get_ref(), rev.get_ref());
                manifest.at(rev, commit).map(Source::Git)
            }
            (None, None, Some(path)) if path.get_ref().trim().is_empty() => manifest.refuse(path, "`path` is empty; the manifest's own folder is \".\""),
 (None, None, Some(path)) => {
                let folder = files::resolve(&manifest.folder().join(path.get_ref()))?;
                Ok(Source::Folder(folder))
            }
            _ => manifest.refuse(
                whole,
                format!("{name} needs exactly one source: `url` with `sha256`, `git` with `rev`, `path`, or a `prebuilt` table"),
            ),
        };
        source.map(Some)
    }

    fn pinned(
        &self,
        urls: &[String],
        sha256: Option<Sha256>,
        token_env: &Option<String>,
    ) -> Result<Pinned> {
        let sha256 = sha256.ok_or_else(|| {
            Error::new("a `url` needs its `sha256`").hint("`sha256sum FILE` prints it")
        })?;
        let places = urls.iter().map(|url| Place::parse(self.manifest.folder(), url));
        Pinned::new(places.collect::<Result<_>>()?, sha256, token_env.clone())
    }

    fn patches(&self, written: &[PatchForm]) -> Result<Vec<Patch>> {
        let folder = self.manifest.folder();
        let mut patches = Vec::new();
        for table in written.iter().map(|patch| &patch.0) {
            let options = |strip: Option<usize>| PatchOptions {
                strip: strip.or(table.strip).unwrap_or(1),
                fuzz: table.fuzz,
            };
            let local = |name: String, strip: Option<usize>| Patch {
                file: PatchFile::Local(folder.join(&name)),
                name,
                options: options(strip),
                fixes: table.fixes.0.clone(),
            };
            match (&table.path, &table.series, &table.url.0[..], table.sha256) {
                (Some(path), None, [], None) => patches.push(local(path.clone(), None)),
                (None, Some(series), [], None) => {
                    let text = self.manifest.read_beside(series, patch::MAX_BYTES)?;
                    for entry in patch::series(&text).map_err(|error| error.about(series))? {
                        let path = Path::new(series).with_file_name(entry.name);
                        patches.push(local(path.display().to_string(), entry.strip));
                    }
                }
                (None, None, urls @ [_, ..], sha256) => {
                    let pinned = self.pinned(urls, sha256, &table.token_env)?;
                    patches.push(Patch {
                        name: pinned.file_name(),
                        file: PatchFile::Remote(pinned),
                        options: options(None),
                        fixes: table.fixes.0.clone(),
                    });
                }
                _ => {
                    return Err(Error::new(
                        "a patch is one of: `path`, `series`, or `url` with `sha256`",
                    ));
                }
            }
        }
        Ok(patches)
    }
}

fn check_prebuilt(spec: &Prebuilt, dep: &raw::Dep) -> Result<()> {
    let has_root = spec.root_env.is_some()
        || !spec.root_command.is_empty()
        || spec.root.is_some()
        || spec.pkg_config.is_some();
    let is_package = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.=<>!~*,".contains(c))
    };
    let names = spec.libs.iter().chain(&spec.optional_libs);
    let problem = if dep.git.is_some() || dep.path.is_some() {
        "a prebuilt dependency has no `git` or `path`; its folder is `prebuilt.root`"
    } else if !spec.conda.is_empty() && (has_root || dep.url.is_some()) {
        "an SDK from `prebuilt.conda` has no root and no `url`"
    } else if !spec.conda.iter().all(|package| is_package(package)) {
        "`conda` lists packages of conda-forge, as in \"cuda-nvcc-impl\" or \"cuda-version=12.9\""
    } else if !spec
        .lib_dirs
        .iter()
        .chain(&spec.include_dirs)
        .all(|folder| files::stays_inside(folder.as_ref()))
    {
        "`lib-dirs` and `include-dirs` are relative paths that stay inside the root"
    } else if has_root == dep.url.is_some() && spec.conda.is_empty() {
        "`prebuilt` needs either a root (`root-env`, `root-command`, `root`, `pkg-config`) or the dependency's `url`"
    } else if dep.patches.is_some() && dep.url.is_none() {
        "an SDK on this machine cannot be patched"
    } else if spec.headers.is_empty()
        && spec.libs.is_empty()
        && spec.pkg_config.is_none()
        && spec.conda.is_empty()
    {
        "`prebuilt` needs `headers` or `libs` to look for"
    } else if names
        .into_iter()
        .any(|name| name.is_empty() || name.contains(|c: char| c == '/' || c.is_control()))
    {
        "a library is named as for `-l`, without a folder"
    } else if !spec.headers.iter().all(|header| files::stays_inside(header.as_ref())) {
        "a header is named as in `#include`, and stays inside the root"
    } else {
        return Ok(());
    };
    Err(Error::new(problem))
}
