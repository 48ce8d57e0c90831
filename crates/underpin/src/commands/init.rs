//! `init`: gives a folder a manifest, an xtask, its alias and ignore lines.

use std::path::PathBuf;

use clap::Args;
use underpin_base::{Changes, Error, Host, Reporter, Result, files};
use underpin_engine::manifest;

use crate::scaffold::{Origin, Scaffold, XTASK, settings, toml_file};
use crate::workspace::{CargoLayout, Settings};

const MANIFEST: &str = "\
# The native libraries under this workspace.
# `cargo xtask add URL` adds one, and `cargo xtask deps` builds them all.
schema = 2
";

#[derive(Debug, Args)]
pub(crate) struct InitFlags {
    /// Take underpin from this checkout [default: from where this program came]
    #[arg(long, value_name = "DIR", group = "origin")]
    path: Option<PathBuf>,
    /// Take underpin from this git repository
    #[arg(long, value_name = "URL", group = "origin")]
    git: Option<String>,
    /// The commit to take from --git
    #[arg(long, value_name = "COMMIT", requires = "git")]
    rev: Option<String>,
    /// Take this version of underpin from Cargo's registry
    #[arg(long, value_name = "VERSION", group = "origin", value_parser = super::add::version)]
    version: Option<String>,
}

impl InitFlags {
    /// Without one, the xtask gets this program's.
    fn origin(self) -> Result<Option<Origin>> {
        let folder = self.path.map(|path| Origin::folder(&path));
        Ok((folder.transpose().map_err(Error::usage)?)
            .or(self.git.map(|url| Origin::git(url, self.rev)))
            .or(self.version.map(Origin::version)))
    }
}

pub(crate) fn run(
    host: &Host,
    reporter: &Reporter,
    flags: &Settings,
    init: InitFlags,
) -> Result<()> {
    let origin = init.origin()?;
    // A manifest that only lies above belongs to another project.
    let named = flags.manifest.as_ref().and_then(|_| flags.find_manifest(host));
    let named = named.as_deref().map(files::resolve).transpose()?;
    let start = named.as_deref().map_or(&*host.cwd, files::folder_of);
    let root = CargoLayout::find(start, host)?.root;
    let manifest = named.unwrap_or_else(|| root.join(manifest::FILE_NAME));
    let folder = files::folder_of(&manifest);
    Changes::recover(folder, reporter)?;
    let (scaffold, config) = (Scaffold::open(&root)?, settings::config_file(&root));
    let has_alias =
        toml_file::read(&config)?.get("alias").is_some_and(|table| table.get(XTASK).is_some());
    let is_ours = scaffold.origin()?.is_some();
    let is_foreign = !is_ours && (has_alias || scaffold.package(XTASK)?.is_some());
    let mut new_xtask = None;
    if is_ours && origin.is_some() {
        reporter.warn("the xtask already depends on underpin, and is left as it is");
    } else if is_foreign {
        reporter.warn(
            Error::new("this workspace has an xtask of its own, which is left as it is")
                .hint("run `underpin` itself, or have that xtask call `underpin::main()`"),
        );
    } else if !is_ours {
        let origin = origin.map_or_else(|| Origin::of_this_program(host), Ok)?;
        if let Origin::Folder(folder) = &origin
            && !folder.starts_with(&root)
        {
            reporter.note(format!("the xtask takes underpin from {}; for other machines, name a git URL in xtask/Cargo.toml", folder.display()));
        }
        new_xtask = Some(origin);
    }
    let command = if is_foreign { "underpin" } else { "cargo xtask" };
    let written = Changes::apply(folder, &host.cwd, reporter, |changes| {
        changes.create(&manifest, MANIFEST)?;
        new_xtask.iter().try_for_each(|origin| scaffold.add_xtask(changes, origin))?;
        if !is_foreign {
            toml_file::edit(changes, &config, settings::add_alias)?;
        }
        changes.edit(&root.join(".gitignore"), |old| Ok(with_ignore_lines(old)))
    })?;
    if written.is_empty() {
        reporter.note(format!("{} is set up already", root.display()));
    } else {
        reporter.note(written.join("\n"));
        reporter.note(format!("next: `{command} add URL --sys`"));
    }
    Ok(())
}

fn with_ignore_lines(old: &str) -> String {
    let mut new = old.to_owned();
    for wanted in ["/target", manifest::local::FILE_NAME] {
        let bare = |line: &str| {
            let line = line.trim().trim_start_matches("**");
            line.trim_matches('/').to_owned()
        };
        if !old.lines().any(|line| bare(line) == bare(wanted)) {
            if !new.is_empty() && !new.ends_with('\n') {
                new.push('\n');
            }
            new += &format!("{wanted}\n");
        }
    }
    new
}
