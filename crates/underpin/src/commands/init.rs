//! `init`: gives a folder a manifest, an xtask, its alias and ignore lines, or moves the pin.

use std::path::{Path, PathBuf};

use clap::Args;
use underpin_base::{Changes, Error, Host, Reporter, Result, files};
use underpin_engine::manifest;

use crate::scaffold::pin::Pin;
use crate::scaffold::{Origin, Pinning, Scaffold, XTASK, Xtask, settings, toml_file};
use crate::workspace::{CargoLayout, Settings};

const MANIFEST: &str = "\
# The native libraries under this workspace.
# `cargo xtask add URL` adds one, and `cargo xtask deps` builds them all.
schema = 2
";

#[derive(Debug, Args)]
pub(crate) struct InitFlags {
    /// Move the pin of the xtask, and bring its code and underpin-link up to date
    #[arg(long, conflicts_with = "convert")]
    repin: bool,
    /// Make an existing xtask run a pinned underpin, and no longer depend on the crate
    #[arg(long)]
    convert: bool,
    /// Pin the binaries of the release that is there [default: this program]
    #[arg(long, value_name = "DIR|URL")]
    release: Option<String>,
    /// Take underpin from this checkout
    #[arg(long, value_name = "DIR", group = "origin")]
    path: Option<PathBuf>,
    /// Take underpin from this git repository
    #[arg(long, value_name = "URL", group = "origin", value_parser = Origin::git_url)]
    git: Option<String>,
    /// The commit, tag or branch to take from --git [default: its HEAD]
    #[arg(long, value_name = "COMMIT", requires = "git")]
    rev: Option<String>,
    /// Take this version of underpin from Cargo's registry
    #[arg(long, value_name = "VERSION", group = "origin", value_parser = super::add::version)]
    version: Option<String>,
}

impl InitFlags {
    fn origin(&self) -> Result<Option<Origin>> {
        let folder = self.path.as_deref().map(Origin::folder);
        Ok((folder.transpose().map_err(Error::usage)?)
            .or(self.git.clone().map(|url| Origin::git(url, self.rev.clone())))
            .or(self.version.clone().map(Origin::version)))
    }

    /// Whether the xtask is to get a new pin. If it is left as it is, this says why.
    fn pins(&self, xtask: &Xtask, has_alias: bool, reporter: &Reporter) -> Result<bool> {
        let is_named = self.release.is_some() || self.origin()?.is_some();
        let convert = "`init --convert` makes it run a pinned underpin";
        match xtask {
            Xtask::Absent if self.repin || self.convert => {
                return Err(
                    Error::new("this workspace has no crate named xtask").hint("`init` writes one")
                );
            }
            Xtask::Linked(..) | Xtask::Foreign(_) if self.repin => {
                return Err(Error::new("the xtask has no pin to move").hint(convert));
            }
            Xtask::Absent if !has_alias => return Ok(true),
            Xtask::Unpinned(_) => return Ok(true),
            Xtask::Pinned(..) if self.repin => return Ok(true),
            Xtask::Linked(..) | Xtask::Foreign(_) if self.convert => return Ok(true),
            Xtask::Pinned(..) if is_named => reporter.warn(
                Error::new("the xtask already has a pin, which is left as it is")
                    .hint("add --repin to move it"),
            ),
            Xtask::Pinned(..) => {}
            Xtask::Linked(..) => reporter.warn(
                Error::new("the xtask already depends on underpin, and is left as it is")
                    .hint(convert),
            ),
            Xtask::Absent => reporter.warn(
                Error::new("this workspace has an xtask of its own, which is left as it is").hint(
                    "run `underpin` itself; or rename the alias `xtask`, and run `init` again",
                ),
            ),
            Xtask::Foreign(_) => reporter.warn(
                Error::new("this workspace has an xtask of its own, which is left as it is")
                    .hint(format!("run `underpin` itself; or {convert}")),
            ),
        }
        Ok(false)
    }

    fn pin(&self, pinning: &Pinning<'_>, xtask: &Xtask) -> Result<Pin> {
        match (&self.release, self.origin()?, xtask) {
            (Some(release), origin, _) => pinning.release(release, origin.as_ref()),
            (None, Some(origin), _) => pinning.source(&origin),
            (None, None, Xtask::Linked(_, origin)) => pinning.dependency(origin),
            (None, None, _) => pinning.this_program(),
        }
    }
}

pub(crate) fn run(
    host: &Host,
    reporter: &Reporter,
    flags: &Settings,
    init: InitFlags,
) -> Result<()> {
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
    let (xtask, pinning) =
        (scaffold.xtask()?, Pinning { host, root: &root, offline: flags.offline });
    let pin =
        init.pins(&xtask, has_alias, reporter)?.then(|| init.pin(&pinning, &xtask)).transpose()?;
    let is_foreign = pin.is_none() && matches!(xtask, Xtask::Absent | Xtask::Foreign(_));
    let written = Changes::apply(folder, &host.cwd, reporter, |changes| {
        changes.create(&manifest, MANIFEST)?;
        pin.iter().try_for_each(|pin| scaffold.pin_xtask(changes, &xtask, pin))?;
        if !is_foreign {
            toml_file::edit(changes, &config, settings::add_alias)?;
        }
        changes.edit(&root.join(".gitignore"), |old| Ok(with_ignore_lines(old)))
    })?;
    let old_pin = if let Xtask::Pinned(_, pin) = &xtask { Some(pin) } else { None };
    if let Some(Err(error)) =
        pin.as_ref().or(old_pin).map(|seeded| pinning.seed(seeded, pin.is_some()))
    {
        reporter.warn(error.about("cannot put this program in the cache, for `cargo xtask`"));
    }
    if written.is_empty() {
        reporter.note(format!("{} is set up already", root.display()));
        return Ok(());
    }
    reporter.note(written.join("\n"));
    pin.iter().for_each(|pin| describe(pin, &root, reporter));
    match xtask {
        Xtask::Foreign(_) if init.convert => {
            reporter.note("next: have its `main` return `underpin::main()` for the verbs that are not its own");
        }
        _ if init.repin || init.convert => {}
        _ if is_foreign => reporter.note("next: `underpin add URL --sys`"),
        _ => reporter.note("next: `cargo xtask add URL --sys`"),
    }
    Ok(())
}

fn describe(pin: &Pin, root: &Path, reporter: &Reporter) {
    if let Origin::Folder(folder) = pin.origin()
        && !folder.starts_with(root)
    {
        reporter.note(format!(
            "the xtask takes underpin from {}; for other machines, run `init --repin` with --git or --release",
            folder.display()
        ));
    }
    if !pin.is_prebuilt() {
        reporter.note(
            "no binary is pinned, so the first `cargo xtask` on each machine compiles underpin",
        );
    }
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
