//! `env`: the modulefile's settings, for the prefix and for a shell.

use std::collections::BTreeMap;
use std::path::PathBuf;

use underpin_base::{Host, Result, error, files, process};
use underpin_engine::install::Prefix;
use underpin_engine::install::prefix::Receipt;
use underpin_engine::plan::Selection;

use crate::package::{Environment, SiteChoice};
use crate::project::Project;
use crate::workspace::Workspace;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(crate) enum Shell {
    /// Any POSIX shell
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
}

impl Shell {
    fn set(self, name: &str, value: &str) -> String {
        match self {
            Self::Sh => format!("export {name}={}", process::quote(value)),
            Self::Fish => format!("set -gx {name} {};", fish_quote(value)),
        }
    }

    /// An empty entry means the current folder, so a variable that was empty leaves none.
    fn prepend(self, name: &str, folders: &str) -> String {
        match self {
            Self::Sh => format!("{}\"${{{name}:+:${name}}}\"", self.set(name, folders)),
            Self::Fish => format!(
                "set -gx --path {name} {} (string match -v -- '' ${name}; or true);",
                fish_quote(folders)
            ),
        }
    }
}

fn fish_quote(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

/// Prints for `shell`, or as JSON.
pub(crate) fn run(
    workspace: &Workspace<'_>,
    shell: Option<Shell>,
    site: Option<&SiteChoice>,
) -> Result<()> {
    let changes = changes(workspace, site)?;
    let Some(shell) = shell else {
        return workspace.reporter.json(&changes.applied(workspace.host));
    };
    let sets = changes.values.iter().map(|(name, text)| shell.set(name, text));
    let lines =
        sets.chain(changes.paths.iter().map(|(name, folders)| shell.prepend(name, folders)));
    workspace.reporter.data(lines.collect::<Vec<String>>().join("\n"))
}

/// The whole new value of each variable.
pub(super) fn variables(workspace: &Workspace<'_>) -> Result<BTreeMap<String, String>> {
    Ok(changes(workspace, None)?.applied(workspace.host))
}

struct Changes {
    values: BTreeMap<String, String>,
    /// What goes before a search path.
    paths: BTreeMap<String, String>,
}

impl Changes {
    fn applied(self, host: &Host) -> BTreeMap<String, String> {
        let mut whole = self.values;
        for (name, folders) in self.paths {
            let old = whole.get(&name).map(String::as_str).or(host.text(&name));
            let new = old.map_or(folders.clone(), |old| format!("{folders}:{old}"));
            whole.insert(name, new);
        }
        whole
    }
}

fn changes(workspace: &Workspace<'_>, site: Option<&SiteChoice>) -> Result<Changes> {
    let Workspace { host, reporter, .. } = workspace;
    let selection = super::build::select(workspace)?;
    let Some(receipt) = Prefix::open(&workspace.prefix)?.receipt else {
        let place = workspace.show(&workspace.prefix);
        return Err(error!("there is no prefix in {place}")
            .hint(format!("run `{} deps` first", host.command)));
    };
    let Some(root) = workspace.prefix.to_str().filter(|root| !root.contains(':')) else {
        return Err(error!("{} cannot be put in a search path", workspace.prefix.display())
            .hint("give --prefix a folder whose name is UTF-8 and has no `:`"));
    };
    let environment = environment(workspace, &selection, &receipt, site)?;
    if !environment.site.modules.is_empty() {
        let modules = environment.site.modules.join(", ");
        reporter.warn(format!(
            "this site also needs modules, which only the modulefile loads: {modules}"
        ));
    }

    let mut values = BTreeMap::from([(environment.root_variable.as_str(), root)]);
    let site = &environment.site;
    values.extend(site.env.iter().map(|(name, text)| (&*name.0, &**text)));
    let mut paths: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (name, folder) in &environment.folders {
        let folder = files::normalise(&workspace.prefix.join(folder));
        let folder = folder.display().to_string();
        paths.entry(name).or_default().push(folder);
    }
    for (name, folder) in &site.paths {
        paths.entry(&name.0).or_default().push(folder.clone());
    }
    Ok(Changes {
        values: values.into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())).collect(),
        paths: paths.into_iter().map(|(name, list)| (name.to_owned(), list.join(":"))).collect(),
    })
}

fn environment(
    workspace: &Workspace<'_>,
    selection: &Selection,
    receipt: &Receipt,
    site: Option<&SiteChoice>,
) -> Result<Environment> {
    let deps = receipt.deps.iter();
    let versions = deps.map(|(name, dep)| (name.clone(), dep.version.clone()));
    let project = Project::new(workspace, selection, versions.collect())?;
    let listed = receipt.deps.values().flat_map(|dep| dep.output.files.keys());
    let mut environment = Environment::new(&project, listed.map(PathBuf::as_path), site)?;
    for sdk in receipt.deps.values().filter_map(|dep| dep.output.sdk.as_ref()) {
        let libraries = sdk.lib_dirs.iter().flat_map(|folder| {
            ["LD_LIBRARY_PATH", "LIBRARY_PATH"].map(|name| (name, folder.clone()))
        });
        environment.folders.extend(
            libraries.chain(sdk.include_dirs.iter().map(|folder| ("CPATH", folder.clone()))),
        );
    }
    Ok(environment)
}
