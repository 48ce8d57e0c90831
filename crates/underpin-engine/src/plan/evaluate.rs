//! The second half of evaluation: looks for the SDKs, and reads how each dependency is built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::Pattern;
use toml::Spanned;
use toml::de::DeValue;
use underpin_base::{Error, Name, Result, files};

use super::declared::Declared;
use super::dep::{Compile, Dep, Install, NO_VERSION, Recipe};
use super::placeholders::{self, Needs};
use super::selection::{Machine, Selection};
use crate::builder::{self, Builder, Variant, table};
use crate::fetch::{PatchedSource, Source};
use crate::manifest::builders::BuilderName;
use crate::manifest::local::LocalOverride;
use crate::manifest::prebuilt::Prebuilt;
use crate::manifest::raw::{self, InstallFrom};
use crate::manifest::{Manifest, Value, expand};
use crate::pins::PinnedSdk;
use crate::sdk::{self, Presence, SearchSettings};
use crate::toolchain::Language;

/// The keys whose values reach a build, and so can refer to what it needs.
const SEEN_BY_BUILD: [&str; 12] = [
    "cmake",
    "meson",
    "autotools",
    "make",
    "script",
    "test",
    "cflags",
    "cxxflags",
    "ldflags",
    "cc",
    "cxx",
    "env",
];

pub(super) struct Evaluator<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) selection: &'a Selection,
    /// What the local file makes a debug build.
    pub(super) debug: &'a BTreeSet<Name>,
    /// Reads the pins of an SDK of conda packages.
    pub(super) pinned_sdk: &'a dyn Fn(&Prebuilt) -> Result<PinnedSdk>,
}

impl Evaluator<'_> {
    /// Leaves out what only absent SDKs need. `local` gives the tree that overrides a source.
    pub(super) fn all(
        &self,
        declared: Vec<Declared>,
        search: &SearchSettings<'_>,
        local: impl Fn(&Declared) -> Result<Option<LocalOverride>>,
    ) -> Result<Vec<Dep>> {
        let mut wanted: BTreeSet<Name> = self.selection.roots.iter().cloned().collect();
        let (mut kept, mut errors) = (Vec::new(), Vec::new());
        for mut entry in declared.into_iter().rev() {
            if !wanted.contains(&entry.name) {
                continue;
            }
            let spec = entry
                .prebuilt
                .as_ref()
                .filter(|spec| entry.source.is_none() && spec.conda.is_empty());
            let presence = spec.map(|spec| sdk::discover(spec, entry.optional, search));
            if matches!(presence, Some(Ok(Presence::Absent(_)) | Err(_))) {
                entry.needs.clear();
            }
            wanted.extend(entry.needs.iter().cloned());
            wanted.extend(
                entry.tools.iter().filter(|_| self.selection.machine == Machine::Build).cloned(),
            );
            match presence.transpose() {
                Ok(presence) => kept.push((entry, presence)),
                Err(error) => errors.push(error.about(&entry.name)),
            }
        }
        errors.into_iter().reduce(Error::and).map_or(Ok(()), Err)?;

        let (mut deps, mut positions) = (Vec::with_capacity(kept.len()), BTreeMap::new());
        for (entry, presence) in kept.into_iter().rev() {
            let needs: Vec<&Dep> = entry.needs.iter().map(|need| &deps[positions[need]]).collect();
            let local = local(&entry)?;
            let dep = self.dep(entry, presence, local.as_ref(), &needs)?;
            positions.insert(dep.name.clone(), deps.len());
            deps.push(dep);
        }
        Ok(deps)
    }

    fn expand(&self, rest: &mut Value, version: Option<&str>, needs: &[&Dep]) -> Result<()> {
        let DeValue::Table(table) = rest.get_mut() else {
            return Ok(());
        };
        let gpu_archs = &match table.get("gpu-archs") {
            Some(own) => self.manifest.document.typed(own.clone())?,
            None => self.manifest.raw.project.gpu_archs.clone(),
        };
        table.iter_mut().try_for_each(|(key, value)| {
            let key: &str = key.get_ref();
            let needs = SEEN_BY_BUILD.contains(&key).then_some(Needs {
                deps: needs,
                gpu_archs,
                for_compiler: matches!(key, "cc" | "cxx"),
            });
            let lookup = |name: &str| placeholders::value(name, self.selection, version, needs);
            expand::strings(&self.manifest.document, value, &lookup)
        })
    }

    fn dep(
        &self,
        mut entry: Declared,
        presence: Option<Presence>,
        local: Option<&LocalOverride>,
        needs: &[&Dep],
    ) -> Result<Dep> {
        let (manifest, whole) = (self.manifest, Spanned::new(entry.rest.span(), ()));
        self.expand(&mut entry.rest, entry.version.as_deref(), needs)?;
        let mut version = entry.version().to_owned();
        let raw: raw::Dep = manifest.document.typed(entry.rest)?;

        let mut policy = self.selection.policy(manifest);
        policy.system_libs.extend(raw.system_libs.iter().cloned());
        policy.waivers.extend(raw.waive.clone());
        // A tool is not shipped.
        policy.report_only = entry.prebuilt.is_some() || self.selection.machine == Machine::Build;
        let mut license = raw.license.clone();
        if let Some(Presence::Found(sdk)) = &presence {
            version = sdk.version.clone().unwrap_or(version);
            if version == NO_VERSION {
                version = sdk.toolkit_version().unwrap_or(version);
            }
            let toolkit =
                sdk.languages.first().and_then(|language| language.row().toolkit.as_ref());
            license = license.or(toolkit.map(|toolkit| toolkit.license.to_owned()));
        }
        let recipe = match (entry.prebuilt, entry.source, presence) {
            (Some(spec), None, None) => {
                let pinned = (self.pinned_sdk)(&spec).map_err(|error| error.about(&entry.name))?;
                if version == NO_VERSION {
                    version = pinned.version.clone().unwrap_or(version);
                }
                license = license.or(pinned.license.clone());
                Recipe::Conda(spec, Arc::new(pinned))
            }
            (Some(spec), _, Some(presence)) => Recipe::Sdk(spec, presence),
            (Some(spec), Some(source), _) => {
                Recipe::Unpack(spec, Box::new(source.overridden(local)))
            }
            (None, Some(source), _) => {
                let mut recipe = self.compile(&entry.name, &raw, &whole, source)?;
                recipe.instrument.relax(&mut policy);
                recipe.source = recipe.source.overridden(local);
                Recipe::Compile(Box::new(recipe))
            }
            (_, None, _) => {
                return manifest.refuse(&whole, format!("{} has no source", entry.name));
            }
        };
        let license_files = raw.license_files.as_deref().map(|list| self.patterns(list));
        let subdir = raw.subdir.as_ref().map(|path| self.inner_path(path));
        let dep = Dep {
            name: entry.name,
            version,
            license,
            license_files: license_files.transpose()?,
            purl: raw.purl,
            cpe: raw.cpe,
            subdir: subdir.transpose()?.unwrap_or_default(),
            needs: entry.needs,
            tools: entry.tools,
            runpath: raw.runpath.or(manifest.raw.project.runpath).unwrap_or(true),
            ship: raw.ship.unwrap_or(true),
            policy,
            recipe,
        };
        if raw.ship == Some(true) && dep.in_place() && !dep.is_absent() {
            return manifest.refuse(&whole, "`ship = true` needs `prebuilt.copy = true`: an SDK that stays where it is cannot be shipped");
        }
        Ok(dep)
    }

    fn compile(
        &self,
        name: &Name,
        raw: &raw::Dep,
        whole: &Spanned<()>,
        source: PatchedSource,
    ) -> Result<Compile> {
        let manifest = self.manifest;
        let candidates = builder::candidates(raw);
        if candidates.is_empty() {
            return manifest.refuse(
                whole,
                "there are settings for two build systems: choose one with `builder`",
            );
        }
        if candidates == [BuilderName::Script] && raw.script.is_none() {
            return manifest.refuse(whole, "`builder = \"script\"` needs `script.steps`");
        }
        if raw.test.0.is_some()
            && matches!(candidates[..], [BuilderName::Script | BuilderName::None])
        {
            return manifest.refuse(whole, "this builder has no step for `test`");
        }
        let cmake = raw.cmake.as_ref().filter(|_| candidates == [BuilderName::Cmake]);
        let build_type = cmake.and_then(|cmake| cmake.defines.get("CMAKE_BUILD_TYPE"));
        let mut instrument = self.selection.instrument.clone();
        instrument.debug |= self.debug.contains(name)
            || raw.build_type == raw::BuildType::Debug
            || build_type.is_some_and(|kind| kind.get_ref().0.eq_ignore_ascii_case("debug"));
        // Coverage is for in-house code only, which is what a `path` source is.
        instrument.coverage &= matches!(source.source, Source::Folder(_));
        let builders = |tests| -> Result<Vec<Builder>> {
            let variant = Variant { debug: instrument.debug, tests };
            candidates.iter().map(|name| builder::read(*name, raw, manifest, variant)).collect()
        };
        // A relative path to a program is relative to the manifest, like any other.
        let program = |written: &String| {
            let path = manifest.folder().join(written);
            if written.contains('/') && path.is_file() {
                path.display().to_string()
            } else {
                written.clone()
            }
        };
        let own_builders = builders(None)?;
        let asserts = instrument.debug || own_builders[0].keeps_assertions();
        let assertions = Vec::from_iter(asserts.then(|| "-UNDEBUG".to_owned()));
        Ok(Compile {
            source,
            builders: own_builders,
            test_builders: raw
                .test
                .0
                .as_ref()
                .map_or(Ok(Vec::new()), |tests| builders(Some(tests)))?,
            has_subdir: raw.subdir.is_some(),
            linkage: raw.linkage,
            cflags: [assertions, raw.cflags.clone(), instrument.compile_flags()].concat(),
            cxxflags: raw.cxxflags.clone(),
            ldflags: [raw.ldflags.clone(), instrument.link_flags()].concat(),
            compilers: [(Language::C, &raw.cc), (Language::Cxx, &raw.cxx)]
                .into_iter()
                .filter_map(|(language, written)| Some((language, program(written.as_ref()?))))
                .collect(),
            gpu_archs: raw.gpu_archs.as_ref().unwrap_or(&manifest.raw.project.gpu_archs).clone(),
            env: self.environment(raw)?,
            options_header: raw
                .options_header
                .as_ref()
                .map(|path| self.options_header(name, path))
                .transpose()?,
            install: self.install(&raw.install)?,
            incremental: raw.incremental.unwrap_or(true),
            instrument,
        })
    }

    fn environment(&self, raw: &raw::Dep) -> Result<BTreeMap<String, String>> {
        let checked = raw.env.iter().map(|(name, value)| {
            if name.is_empty() || name.contains(['=', '\0']) {
                return self.manifest.refuse(value, format!("`{name}` is not a variable's name"));
            }
            table::check_variable(self.manifest, name, value)?;
            Ok((name.clone(), value.get_ref().clone()))
        });
        checked.collect()
    }

    /// An option that is off has no line, so it leaves no trace.
    fn options_header(&self, name: &Name, path: &Spanned<String>) -> Result<(PathBuf, String)> {
        let mut text = "/* The options that are on, written by underpin. */\n".to_owned();
        for option in self.selection.options_on() {
            let identifier = format!("{name}_{option}").to_ascii_uppercase();
            let identifier = identifier.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            text += &format!("#define {identifier} 1\n");
        }
        Ok((self.inner_path(path)?, text))
    }

    fn install(&self, raw: &raw::Install) -> Result<Install> {
        let names = |list: &[Spanned<String>]| -> Result<Vec<String>> {
            list.iter().map(|name| self.file_name(name.get_ref(), name)).collect()
        };

        let mut aliases = BTreeMap::new();
        for (alias, file) in &raw.aliases {
            aliases.insert(self.file_name(alias, file)?, self.file_name(file.get_ref(), file)?);
        }
        let install = Install {
            from: raw.from.as_ref().map(|from| *from.get_ref()).unwrap_or_default(),
            libs: names(&raw.libs)?,
            plugins: names(&raw.plugins)?,
            bins: names(&raw.bins)?,
            headers: self.patterns(&raw.headers)?,
            files: self.patterns(&raw.files)?,
            aliases,
        };
        match &raw.from {
            Some(from) if install.from == InstallFrom::Build && !install.picks() => {
                self.manifest.refuse(
                    from,
                    "`from = \"build\"` needs `libs`, `plugins`, `bins`, `headers` or `files`",
                )
            }
            _ => Ok(install),
        }
    }

    fn file_name(&self, name: &str, at: &Spanned<String>) -> Result<String> {
        if ["", ".", ".."].contains(&name) || name.contains(|c: char| c == '/' || c.is_control()) {
            return self
                .manifest
                .refuse(at, format!("`{name}` must be a plain name, without a folder"));
        }
        Ok(name.to_owned())
    }

    fn inner_path(&self, written: &Spanned<String>) -> Result<PathBuf> {
        let path = Path::new(written.get_ref());
        if !files::stays_inside(path) {
            let message = format!("`{written}` must be a relative path that stays inside its tree");
            return self.manifest.refuse(written, message);
        }
        Ok(files::normalise(path))
    }

    fn patterns(&self, list: &[Spanned<String>]) -> Result<Vec<Pattern>> {
        let patterns = list.iter().map(|written| {
            Pattern::new(&self.inner_path(written)?.to_string_lossy()).or_else(|error| {
                self.manifest
                    .refuse(written, format!("`{written}` is not a valid pattern: {}", error.msg))
            })
        });
        patterns.collect()
    }
}
