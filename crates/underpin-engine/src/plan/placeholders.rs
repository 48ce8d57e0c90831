//! The values of a dependency's placeholders.

use underpin_base::{Result, error, name};

use super::dep::{Dep, Recipe};
use super::selection::Selection;
use crate::builder::NEEDS_ROOT;
use crate::manifest::forms::on_or_off;
use crate::manifest::{GpuArchs, numeric};
use crate::sdk;

/// The dependencies that `{deps.NAME.root}`, `.found` and `.version` can name.
#[derive(Clone, Copy)]
pub(super) struct Needs<'a> {
    pub(super) deps: &'a [&'a Dep],
    /// A compiler is run from an SDK's real root. All else goes through the link to it.
    pub(super) for_compiler: bool,
    pub(super) gpu_archs: &'a GpuArchs,
}

pub(super) fn value(
    name: &str,
    selection: &Selection,
    version: Option<&str>,
    needs: Option<Needs<'_>>,
) -> Result<String> {
    let mut known = selection.placeholders();
    if let Some(version) = version {
        let numbers = numeric(version).split('.').chain(["0", "0"]);
        let parts = ["version.major", "version.minor", "version.patch"].into_iter().zip(numbers);
        let whole = [("version", version), ("version.numeric", numeric(version))];
        known.extend(parts.chain(whole).map(|(name, text)| (name.to_owned(), text.to_owned())));
    }
    if let Some(Needs { gpu_archs, .. }) = needs.filter(|_| name.starts_with("gpu.")) {
        for (key, options, example) in [
            ("gpu.gencode", gpu_archs.gencode(), "sm_90"),
            ("gpu.offload-arch", gpu_archs.offload_arch(), "gfx90a"),
        ] {
            if name == key && options.is_empty() {
                return Err(error!("`{{{key}}}` has no architecture to name").hint(format!(
                    "set `gpu-archs = [\"{example}\"]` in `[project]`, or for this dependency"
                )));
            }
            known.insert(key.to_owned(), options.join(" "));
        }
    }
    for need in needs.iter().flat_map(|needs| needs.deps) {
        let key = |field: &str| format!("deps.{}.{field}", need.name);
        if name == key("root") && needs.is_some_and(|needs| needs.for_compiler) {
            let why = match need.recipe {
                _ if need.is_absent() => "is absent",
                Recipe::Conda(..) | Recipe::Unpack(..) if need.in_place() => {
                    "is not installed on this machine"
                }
                _ => "is built or copied",
            };
            let root = need.sdk().map(|sdk| sdk.root.display().to_string());
            return root.ok_or_else(|| error!("{} {why}, so it cannot give a compiler", need.name));
        }
        let found = on_or_off(!need.is_absent()).to_owned();
        known.extend([
            (key("root"), root(need)),
            (key("found"), found),
            (key("version"), need.version.clone()),
        ]);
    }
    known.get(name).cloned().ok_or_else(|| {
        let error = name::unknown("placeholder", name, known.keys());
        if name.starts_with("deps.") {
            error.hint(
                "`{deps.NAME.root}` works in what a build is given, for a dependency in `needs`",
            )
        } else {
            error.hint(format!("`{{{{{name}}}}}` gives the text `{{{name}}}`"))
        }
    })
}

/// The root as a build sees it.
fn root(need: &Dep) -> String {
    match need.sdk() {
        _ if need.is_absent() => String::new(),
        _ if !need.in_place() => NEEDS_ROOT.to_owned(),
        Some(sdk) if sdk.is_standard(&sdk.root) => sdk.root.display().to_string(),
        _ => format!("{NEEDS_ROOT}/{}", sdk::link_path(&need.name).display()),
    }
}
