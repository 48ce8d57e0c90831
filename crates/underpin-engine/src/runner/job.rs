//! One build as it has been asked for, and what follows from its source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use underpin_base::{Host, Name, Result, Sha256, Task, error};

use super::folders::Given;
use super::{flags, pkg_config, shims};
use crate::builder::detect::detect;
use crate::builder::{BuildFlags, Builder, Search, Wanted, Work};
use crate::manifest::builders::LibraryKind;
use crate::need_files::NeedFiles;
use crate::plan::{Compile, Unit, is_for_staging};
use crate::store::{Artifact, METADATA, input};
use crate::toolchain::Language;
use crate::wrapper::{Gpu, Role, WrapperSettings};

pub(super) struct Job<'a> {
    pub(super) unit: &'a Unit,
    pub(super) recipe: &'a Compile,
    pub(super) work: Work,
    pub(super) given: &'a Given<'a>,
    pub(super) testing: bool,
    pub(super) started: SystemTime,
}

impl Job<'_> {
    fn builders(&self) -> &[Builder] {
        if self.testing { &self.recipe.test_builders } else { &self.recipe.builders }
    }

    /// A hash of all that the build tree depends on, but for the text of its source.
    pub(super) fn settings(
        &self,
        builder: &Builder,
        more: impl IntoIterator<Item = String>,
    ) -> Sha256 {
        let Unit { inputs, toolchain, .. } = self.unit;
        let inputs = inputs.iter().filter(|input| {
            input.kind != "source" && input.kind != "patch" && !is_for_staging(input)
        });
        let mut parts = vec![
            input::key(inputs.chain(&builder.inputs())).to_string(),
            input::words(builder.targets()),
        ];
        parts.push(content_of(&self.given.tools));
        // The key has what these are, and a build tree has where they lie.
        let compilers =
            toolchain.programs.compilers.values().map(|compiler| compiler.program.clone());
        let file = toolchain.setup.toolchain_file.as_ref().map(|file| file.path.clone());
        let places = compilers.chain(file).chain(toolchain.sysroot());
        parts.extend(places.map(|path| path.display().to_string()).chain(more));
        Sha256::of_parts(parts)
    }

    /// A hash of the files that its needs give it.
    pub(super) fn content_of_needs(&self) -> String {
        content_of(&self.given.needs)
    }

    pub(super) fn need_files(&self) -> NeedFiles<'_> {
        NeedFiles(self.given.needs.iter().map(|(name, need)| (*name, &need.output)).collect())
    }

    /// The digest of each direct need, by name.
    pub(super) fn digests_of_needs(&self) -> Vec<(Name, Sha256)> {
        let direct = self.given.needs.iter().filter(|(name, _)| self.unit.dep.needs.contains(name));
        let digests = direct.map(|(name, need)| ((*name).clone(), need.output.digest()));
        BTreeSet::from_iter(digests).into_iter().collect()
    }

    /// The builder and its folder. Where the manifest leaves them open, the choice is said.
    pub(super) fn builder(&self, tree: &Path, task: &Task<'_>) -> Result<(Builder, PathBuf)> {
        let (recipe, subdir) = (self.recipe, &self.unit.dep.subdir);
        let stated = recipe.stated().map(|builder| builder.name());
        let layout = detect(tree, stated, recipe.has_subdir.then_some(subdir))?;
        if layout.subdir != *subdir || stated.is_none() {
            task.note(&layout);
        }
        let builder = self.builders().iter().find(|builder| builder.name() == layout.builder);
        let builder =
            builder.ok_or_else(|| error!("the source {layout}, which was not planned"))?;
        let fitted = builder.fitted_to(&tree.join(&layout.subdir));
        Ok((fitted.unwrap_or_else(|| builder.clone()), layout.subdir))
    }

    pub(super) fn wanted(&self, builder: &Builder) -> Wanted {
        let default = (!builder.sets_linkage()).then_some(LibraryKind::Shared);
        let name = self.unit.dep.name.to_string();
        Wanted { tests: self.testing, linkage: self.recipe.linkage.or(default), name }
    }

    /// Sets up the compiler wrapper, with `roles` besides the usual ones.
    /// Returns where the build finds its needs, and the flags that it is told.
    pub(super) fn install_wrapper(
        &self,
        host: &Host,
        builder: &Builder,
        mut roles: BTreeMap<String, Role>,
        gpu: Gpu,
        allowed: Option<&BTreeSet<String>>,
        epoch: u64,
    ) -> Result<(Search, BuildFlags)> {
        let Self { unit, recipe, work, given, .. } = self;
        let toolchain = &unit.toolchain;
        let mut search = Search::new(work, &given.needs);
        let multiarch =
            work.needs().join("lib").join(toolchain.target.gnu_triple()).join("pkgconfig");
        if multiarch.is_dir() {
            search.more_pkg_config.push(multiarch);
        }
        // With nothing hidden, the host's own pkg-config path is in force anyway.
        let wants_system =
            allowed.map_or(!toolchain.is_for_host(), |_| !unit.dep.policy.system_libs.is_empty());
        if wants_system {
            pkg_config::copy(host, toolchain, allowed, &work.system_packages())?;
            search.more_pkg_config.push(work.system_packages());
        } else if allowed.is_some() && toolchain.is_for_host() {
            // The watcher hides their files, and so learns which of them the project wants.
            let folders = toolchain.target.library_folders().into_iter().chain(["share".into()]);
            search
                .more_pkg_config
                .extend(folders.map(|folder| Path::new("/usr").join(folder).join("pkgconfig")));
        }
        let mut system_headers = Vec::new();
        if toolchain.pins.is_some() && given.link_system_sdks(&work.needs().join("system"))? {
            search.libs.push(work.needs().join("system"));
            system_headers = vec![
                "-idirafter/usr/include".to_owned(),
                format!("-idirafter/usr/include/{}", toolchain.target.gnu_triple()),
            ];
        }
        let mut added = flags::added(unit, recipe, work, &search);
        added.link_dirs.extend(given.link_stubs(work)?);
        let has_hip = roles.values().any(|role| matches!(role, Role::Compiler(Language::Hip, _)));
        roles.extend(shims::roles(host, toolchain, builder.is_configurable(), epoch));
        // Such an SDK needs the host's glibc and other libraries, which the linker does not see.
        added
            .target_link
            .extend(system_headers.first().map(|_| "-Wl,--allow-shlib-undefined".to_owned()));
        let hide_headers = toolchain.is_all_pinned() && !has_hip && system_headers.is_empty();
        added.includes.extend(system_headers);
        added.fortifier = flags::fortifier(unit, work)?;
        let told = flags::told(unit, &added);
        let settings = WrapperSettings {
            work: work.root.clone(),
            work_alias: work.alias(),
            bin: work.bin(),
            needs: work.needs(),
            roles,
            gpu,
            flags: added,
            run_in_tree: unit.dep.runpath,
            name_libraries: !builder.is_configurable(),
            processor: toolchain.pins.is_none().then(|| toolchain.target.arch.name.to_owned()),
            hide_headers,
        };
        shims::install(host, work, settings, given.unrunnable(work)?).map(|()| (search, told))
    }
}

fn content_of(artifacts: &[(&Name, &Artifact)]) -> String {
    let mut parts = Vec::new();
    for (_, artifact) in artifacts {
        parts.push(artifact.output.digest().to_string());
        let links = artifact.output.files.iter().filter(|(path, _)| path.starts_with(METADATA));
        parts.extend(links.map(|(_, target)| target.to_string()));
    }
    Sha256::of_parts(parts).to_string()
}
