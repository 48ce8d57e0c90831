//! `add`: pins an archive as a new dependency, and can write a -sys crate for it.

mod naming;
mod purl;
mod recipe;
mod vendor;

use std::path::{Path, PathBuf};

use clap::Args;
use underpin_base::{Changes, Error, Name, Result, Sha256, files, name};
use underpin_engine::builder::detect::{Layout, detect, needs_autoreconf};
use underpin_engine::manifest::builders::BuilderName;
use underpin_engine::manifest::{Manifest, expand};
use underpin_source::{Pinned, Place, archive, http};

use crate::cargo::env_file;
use crate::recipes::Recipe;
use crate::scaffold::{Origin, Scaffold, bindgen};
use crate::workspace::Workspace;

#[derive(Debug, Args)]
pub(crate) struct AddFlags {
    /// The URL or path of a source archive
    url: String,
    /// The dependency's name [default: from the URL]
    #[arg(long, value_parser = |typed: &str| Name::try_from(typed.to_owned()))]
    name: Option<Name>,
    /// Its version [default: from the URL]
    #[arg(long, value_parser = version)]
    version: Option<String>,
    /// The hash that the archive must have [default: that of what arrives]
    #[arg(long, value_name = "HASH")]
    sha256: Option<Sha256>,
    /// The archive's folder that has the build file [default: the one nearest its root]
    #[arg(long, value_name = "DIR")]
    subdir: Option<PathBuf>,
    /// The variable that holds a bearer token for the URL
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// Also write a NAME-sys crate that links it, and add that to the workspace
    #[arg(long)]
    sys: bool,
    /// Have that crate generate its declarations with bindgen, which needs libclang
    #[arg(long, requires = "sys")]
    bindgen: bool,
}

/// How a source is built.
struct Build {
    layout: Result<Layout>,
    autoreconf: bool,
    recipe: Option<Recipe>,
    vendor: Option<vendor::Vendor>,
}

pub(crate) fn run(workspace: &Workspace<'_>, options: AddFlags) -> Result<()> {
    let Workspace { host, manifest, .. } = workspace;
    let address = Address::read(workspace, &options.url, options.version.as_deref())?;
    let is_version_typed = options.version.is_some();
    let (seen_name, version) =
        naming::choose(&address.place, options.name.clone(), options.version)?;
    let name = options.name.or_else(|| recipe::awaited(manifest, &seen_name)).unwrap_or(seen_name);
    let archive_name = naming::choose(&address.place, None, Some(version.clone()))
        .map_or(name.clone(), |(name, _)| name);
    let is_new = |manifest: &Manifest| {
        if manifest.dep(name.as_str()).is_err() {
            return Ok(());
        }
        let update = format!("{} update {name} {version}", host.command);
        Err(Error::new(format!("{name} is in the manifest already"))
            .hint(format!("`{update}` re-pins it; --name adds a second one")))
    };
    let add_crate = |changes: &mut Changes| {
        options.sys.then(|| sys_crate(workspace, changes, &name, options.bindgen)).transpose()
    };
    // Both can refuse, which should not have to wait for the download.
    is_new(manifest)?;
    let declarations = add_crate(&mut Changes::default())?;
    let title = format!("{name} {version}");
    let (fetcher, task) = (workspace.fetcher(), workspace.reporter.task(title.clone()));
    let inspect = || -> Result<(Sha256, Build)> {
        let places = vec![address.place.clone()];
        let sha256 = match options.sha256 {
            Some(sha256) => sha256,
            None => fetcher.pin(&places, options.token_env.as_deref(), &task)?,
        };
        let mut pinned = Pinned::new(places, sha256, options.token_env.clone())?;
        pinned.version = Some(version.clone());
        // It may turn out to be a vendor's. A build pushes a source.
        pinned.may_push = false;
        fetcher.check_typed_version(&pinned, &task)?;
        let scratch = workspace.cache.scratch()?;
        let tree = scratch.path().join("tree");
        archive::unpack_source(fetcher.file(&pinned, &task)?.path(), &tree)?;
        let subdir = options.subdir.as_deref().map(files::normalise);
        if subdir.as_deref().is_some_and(|subdir| !files::stays_inside(subdir)) {
            return Err(Error::new("--subdir must be a folder inside the archive").usage());
        }
        if let vendor @ Some(_) = vendor::recognise(&tree)? {
            let layout = Err(Error::new("it is prebuilt"));
            return Ok((sha256, Build { layout, autoreconf: false, recipe: None, vendor }));
        }
        let (recipe, builder) =
            recipe::recognise(&[archive_name.as_str(), name.as_str()], &tree, subdir.as_deref())
                .unzip();
        if subdir.as_ref().is_some_and(|subdir| !tree.join(subdir).is_dir()) {
            detect(&tree, None, subdir.as_deref())?;
        }
        let layout = detect(&tree, builder.flatten(), subdir.as_deref());
        let autoreconf = layout.as_ref().is_ok_and(|found| {
            found.builder == BuilderName::Autotools && needs_autoreconf(&tree.join(&found.subdir))
        });
        Ok((sha256, Build { layout, autoreconf, recipe, vendor: None }))
    };
    let (sha256, Build { layout, autoreconf, recipe, vendor }) =
        inspect().map_err(|error| error.about(&title))?;
    let stated = vendor.as_ref().and_then(|vendor| vendor.version.clone());
    let version = stated.filter(|_| !is_version_typed).unwrap_or(version.clone());

    let mut keys = vec![
        ("version", version.clone()),
        ("url", address.template(&version)?),
        ("sha256", sha256.to_string()),
    ];
    let purl = vendor.as_ref().and_then(|vendor| vendor.purl.clone());
    keys.extend(purl.or(address.purl(&version)).map(|purl| ("purl", purl)));
    keys.extend(options.token_env.clone().map(|name| ("token-env", name)));
    let builder = layout
        .as_ref()
        .ok()
        .map(|found| found.builder)
        .filter(|builder| *builder != BuilderName::Cmake);
    keys.extend(builder.map(|builder| ("builder", builder.name().to_owned())));
    let subdir =
        layout.as_ref().map_or(options.subdir.unwrap_or_default(), |found| found.subdir.clone());
    if subdir != Path::new("") && vendor.is_none() {
        keys.push(("subdir", literal(&subdir.to_string_lossy())?));
    }
    keys.retain(|(key, _)| recipe.as_ref().is_none_or(|recipe| recipe.get(key).is_none()));
    // A crate of the user's own links the library itself.
    let steered = recipe.as_ref().filter(|recipe| !recipe.crates.is_empty() && !options.sys);
    let steered = steered
        .filter(|_| env_file::check_cargo(workspace).inspect_err(|error| task.warn(error)).is_ok());
    let written = workspace.change(|changes| {
        add_crate(changes)?;
        recipe.iter().try_for_each(|recipe| recipe::write_files(recipe, manifest, changes))?;
        manifest.edit(changes, |now| {
            is_new(now)?;
            let entry = recipe
                .as_ref()
                .map(|recipe| recipe::entry(recipe, &name, manifest))
                .or(vendor.as_ref().map(|vendor| vendor.lines.clone()))
                .unwrap_or_default();
            let regenerates = autoreconf && !entry.contains("autoreconf");
            let first = if regenerates { "autotools.autoreconf = true\n" } else { "" };
            let text = now.with_dep(&name, &keys, &format!("{first}{entry}"))?;
            steered.map_or(Ok(text.clone()), |recipe| recipe::with_variables(recipe, &text))
        })
    })?;

    match layout {
        _ if vendor.is_some() => {
            let kind = vendor.as_ref().map_or("", |vendor| vendor.kind);
            task.note(format!("it is {kind}, and is used as a prebuilt SDK; SHA-256 {sha256}"));
        }
        Ok(found) => task.note(format!("{found}; SHA-256 {sha256}")),
        Err(error) => task.warn(error.about("the entry is written, and does not build yet")),
    }
    let reporter = workspace.reporter;
    if let Some(recipe) = &recipe {
        task.note(format!(
            "the entry has the settings of the recipe for {}, and is yours to change",
            recipe.name
        ));
        let missing = recipe::missing_needs(recipe, manifest).join(", ");
        if !missing.is_empty() {
            task.warn(
                Error::new(format!("it needs {missing}, which the manifest lacks"))
                    .hint("`add` each, or take it out of `needs` and turn its feature off"),
            );
        }
    }
    reporter.note(written.join("\n"));
    if !manifest.raw.platform.is_empty() {
        reporter.note(format!("list {name} in `deps` of each platform that uses it"));
    }
    let declare = declarations.filter(|_| !options.bindgen).map_or(String::new(), |file| {
        format!("declare its functions in {}, then ", workspace.show(&file))
    });
    reporter.note(format!("next: {declare}`{} deps`", host.command));
    Ok(())
}

fn sys_crate(
    workspace: &Workspace<'_>,
    changes: &mut Changes,
    name: &Name,
    with_bindgen: bool,
) -> Result<PathBuf> {
    let scaffold = Scaffold::open(&workspace.cargo.root)?;
    let origin = match scaffold.origin()? {
        Some(origin) => origin,
        None => Origin::of_this_program(workspace.host)?,
    };
    let library = scaffold.add_sys_crate(changes, &origin, name)?;
    if with_bindgen {
        bindgen::add(changes, &library, name)?;
    }
    Ok(library)
}

/// An archive that the command line names.
pub(super) struct Address {
    place: Place,
    /// As the manifest must name it: a path there is relative to the manifest.
    written: String,
}

impl Address {
    pub(super) fn read(
        workspace: &Workspace<'_>,
        typed: &str,
        version: Option<&str>,
    ) -> Result<Self> {
        let typed = expand::text(typed.trim(), &|placeholder| match (placeholder, version) {
            ("version", Some(version)) => Ok(version.to_owned()),
            ("version", None) => Err(Error::new("`{version}` in the URL needs --version")),
            _ => Err(name::unknown("placeholder", placeholder, ["version"])),
        });
        let typed = typed.map_err(Error::usage)?;
        let (cwd, folder) = (&workspace.host.cwd, workspace.manifest.folder());
        let place = Place::parse(cwd, &typed).map_err(Error::usage)?;
        let path = files::normalise(&cwd.join(&typed));
        let written = match &place {
            Place::Remote(url) if http::has_credentials(url) => {
                return Err(Error::new(format!(
                    "the URL holds a {}, which would be committed",
                    if url.username().is_empty() && url.password().is_none() {
                        "token"
                    } else {
                        "login"
                    }
                ))
                .hint("put it in ~/.netrc, or name a variable with `token-env`")
                .usage());
            }
            _ if typed.contains("://") || typed.starts_with('/') && !path.starts_with(folder) => {
                typed
            }
            _ => files::relative(folder, &path).display().to_string(),
        };
        Ok(Self { place, written })
    }

    /// The value for `purl`, if the address tells it.
    pub(super) fn purl(&self, version: &str) -> Option<String> {
        purl::template(&self.place, version)
    }

    /// The value for `url`, with `{version}` wherever the version stands.
    pub(super) fn template(&self, version: &str) -> Result<String> {
        Ok(naming::with_placeholder(&literal(&self.written)?, version))
    }
}

/// What to write in the manifest so that it expands to `text`.
fn literal(text: &str) -> Result<String> {
    let escaped = expand::text(text, &|name| Ok(format!("{{{{{name}}}}}")))?;
    if expand::text(&escaped, &|_| Ok(String::new()))? != text {
        return Err(Error::new(format!("the braces in `{text}` cannot be written in a manifest")));
    }
    Ok(escaped)
}

/// Reads a version from the command line.
pub(super) fn version(typed: &str) -> Result<String, &'static str> {
    let version = typed.trim();
    if version.is_empty() || version.contains(|c: char| c.is_control() || "{}".contains(c)) {
        return Err("a version is not empty, and holds no braces or control characters");
    }
    Ok(version.to_owned())
}
