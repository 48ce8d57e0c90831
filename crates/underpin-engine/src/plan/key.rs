//! Lists the inputs of a dependency's key. Their order is a part of the key.
//!
//! | input | value |
//! |---|---|
//! | `recipe` | [`RECIPE`] |
//! | `name` | the name, which appears in mapped paths and the licence folder |
//! | `source`, `subdir` | the archive's hash, the commit id or the folder's content |
//! | `patch`, once each, in order | its content, strip level and fuzz |
//! | `define X`, `targets`, `cflags`, `cxxflags`, `ldflags` | as evaluated, with the hardening flags |
//! | `builder`, `autotools.args`, `env X`, `options-header` | as evaluated |
//! | `prebuilt.*` | what is looked for; `source` is then the hash of what was found |
//! | `install`, `runpath`, `strip` | what is staged, and how |
//! | `needs X` | an SDK's key; of a built one, only what it needs in turn, since the record has what is read of it |
//! | `tool X` | its key, and those of its needs |
//! | `make.*`, `script step N`, `linkage` | as evaluated |
//! | `gpu-archs` | as evaluated, for a dependency that has a toolkit |
//! | `system-libs` | the host's libraries that the build may find |
//! | `SOURCE_DATE_EPOCH` | the time that builds are told |
//! | `target`, compilers, `linker`, `binutils`, `libc`, `toolchain-file`, `cmake` or `meson`, `generator` | see the toolchain |
//! | `toolchain` | the pins, in the place of all those programs |
//!
//! Paths, URLs, file names, the version label and the job count are left out.

use glob::Pattern;
use underpin_base::{Digests, Result, Sha256, error, files};
use underpin_source::Folder;
use underpin_source::patch::PatchOptions;

use super::dep::{Compile, Dep, Recipe};
use crate::manifest::Rule;
use crate::manifest::builders::LibraryKind;
use crate::manifest::raw::InstallFrom;
use crate::store::Input;
use crate::store::input::{self, words};
use crate::toolchain::Flags;

/// Raise this with any change to underpin that changes the bytes of a build. The system test `recipe` watches a few.
const RECIPE: u32 = 4;

/// The hashes of what a dependency takes from this machine. Each file is hashed once in a run.
#[derive(Debug, Default, Clone)]
pub struct Hashes {
    pub folder: Option<Folder>,
    pub sdk: Option<Sha256>,
    pub patches: Vec<Sha256>,
}

impl Hashes {
    /// `folder` is the listing of a folder source.
    pub fn read(dep: &Dep, folder: Option<Folder>, digests: &Digests) -> Result<Self> {
        let patches = dep.source().into_iter().flat_map(|source| &source.patches).map(|patch| {
            let unreadable = |error| error!("cannot read the patch {}", patch.name).detail(error);
            patch.sha256(digests).map_err(unreadable)
        });
        let sdk = dep.sdk().map(|sdk| sdk.sha256(digests)).transpose()?;
        Ok(Self { folder, sdk, patches: patches.collect::<Result<_>>()? })
    }
}

/// The inputs that come from the manifest and the files it names.
pub(super) fn inputs(dep: &Dep, flags: &Flags, hashes: &Hashes) -> Vec<Input> {
    let source = match (hashes.sdk, &hashes.folder, dep.source()) {
        (Some(sdk), ..) => format!("sdk {sdk}"),
        (_, Some(folder), _) => format!("folder {}", folder.sha256()),
        (.., Some(patched)) => patched.source.identity(),
        _ => match &dep.recipe {
            Recipe::Conda(_, pinned) => format!("conda {}", pinned.id),
            _ => "absent".to_owned(),
        },
    };
    let mut inputs = vec![
        Input::new("recipe", RECIPE),
        Input::new("name", &dep.name),
        Input::new("source", source).noted(&dep.version),
    ];
    for (patch, content) in
        dep.source().into_iter().flat_map(|source| &source.patches).zip(&hashes.patches)
    {
        let value = match patch.options {
            PatchOptions { strip: 1, fuzz: 0 } => content.to_string(),
            PatchOptions { strip, fuzz } => format!("{content} strip={strip} fuzz={fuzz}"),
        };
        inputs.push(Input::patch(&files::name_of(patch.name.as_ref()), &value));
    }
    match &dep.recipe {
        Recipe::Compile(recipe) => inputs.extend(compile(dep, recipe, flags)),
        Recipe::Unpack(spec, _) | Recipe::Conda(spec, _) | Recipe::Sdk(spec, _) => {
            inputs.extend(Input::list("prebuilt.lib-dirs", &spec.lib_dirs));
            inputs.extend(Input::list("prebuilt.include-dirs", &spec.include_dirs));
            inputs.push(Input::new("prebuilt.headers", words(&spec.headers)));
            inputs.push(Input::new("prebuilt.libs", words(&spec.libs)));
            inputs.push(Input::new("prebuilt.optional-libs", words(&spec.optional_libs)));
            // They decide which plugins are copied.
            let allowed = Vec::from_iter(dep.policy.system_libs.iter().filter(|_| !dep.in_place()));
            inputs.extend(Input::list("system-libs", &allowed));
            inputs.push(Input::new("prebuilt.copy", !dep.in_place()));
            inputs.push(Input::new("subdir", dep.subdir.display()));
            let licences = dep.license_files.iter().flatten();
            inputs.extend(licences.map(|pattern| Input::new("license-files", pattern)));
        }
    }
    inputs
}

/// `key` and `inputs` are those of the need.
pub(super) fn of_need(need: &Dep, key: Sha256, inputs: &[Input]) -> Input {
    let kind = format!("needs {}", need.name);
    if need.compile().is_none() {
        return Input::new(kind, key).noted(&need.version);
    }
    let further = Vec::from_iter(inputs.iter().filter(|input| input.kind.starts_with("needs ")));
    if further.is_empty() {
        return Input::new(kind, "built");
    }
    Input::new(kind, input::key(further)).noted("built, with needs of its own")
}

/// Whether an input only says what is made of a finished build.
pub fn is_for_staging(input: &Input) -> bool {
    let kind = input.kind.as_str();
    ["license-files", "strip"].contains(&kind)
        || kind.starts_with("install.") && kind != "install.from"
}

fn compile(dep: &Dep, recipe: &Compile, flags: &Flags) -> Vec<Input> {
    let (builder, install) = (&recipe.builders[0], &recipe.install);
    let name = recipe.stated().map_or("from the source", |builder| builder.name().name());
    let host_libraries = if dep.policy.waives(Rule::Needed) {
        "any".to_owned()
    } else {
        words(&Vec::from_iter(&dep.policy.system_libs))
    };

    let set = |settings: &[(&str, String)]| -> Vec<Input> {
        let set = settings.iter().filter(|(_, value)| !value.is_empty());
        set.map(|(kind, value)| Input::new(*kind, value)).collect()
    };
    let patterns = |list: &[Pattern]| words(&Vec::from_iter(list.iter().map(Pattern::as_str)));
    let env = recipe.env.iter().map(|(name, value)| Input::new(format!("env {name}"), value));
    let (defines, own): (Vec<Input>, Vec<Input>) =
        builder.inputs().into_iter().partition(|input| input.kind.starts_with("define "));
    let header = recipe.options_header.as_ref().map(|(path, text)| {
        let macros =
            text.lines().filter_map(|line| line.strip_prefix("#define ")?.split(' ').next());
        format!("{} [{}]", path.display(), words(&Vec::from_iter(macros)))
    });
    let aliases =
        Vec::from_iter(install.aliases.iter().map(|(alias, file)| format!("{alias}/{file}")));
    let licences = dep.license_files.as_deref().map(|list| format!("[{}]", patterns(list)));
    let from = if install.from == InstallFrom::Build { "build" } else { "install" };
    let first = set(&[("subdir", dep.subdir.display().to_string()), ("builder", name.to_owned())]);
    let last = set(&[
        ("linkage", recipe.linkage.map_or("", LibraryKind::name).to_owned()),
        ("system-libs", host_libraries),
        ("targets", words(builder.targets())),
        ("options-header", header.unwrap_or_default()),
        ("hardening", words(&flags.hardening())),
        ("cflags", words(&recipe.cflags)),
        ("cxxflags", words(&recipe.cxxflags)),
        ("ldflags", words(&recipe.ldflags)),
        ("install.from", from.to_owned()),
        ("install.libs", words(&install.libs)),
        ("install.plugins", words(&install.plugins)),
        ("install.bins", words(&install.bins)),
        ("install.headers", patterns(&install.headers)),
        ("install.files", patterns(&install.files)),
        ("install.aliases", words(&aliases)),
        ("license-files", licences.unwrap_or_default()),
        ("runpath", dep.runpath.to_string()),
        ("strip", (!dep.policy.waives(Rule::Stripped)).to_string()),
    ]);
    env.chain(defines).chain(first).chain(own).chain(last).collect()
}
