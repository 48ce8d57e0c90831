//! Where an SDK is said to be: by a variable, a command, a default, or pkg-config.

use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Result, bail, error, files, process};

use super::SearchSettings;
use crate::manifest::prebuilt::Prebuilt;

/// Every program gets these from its toolchain, so they are no part of an SDK.
const TOOLCHAIN_LIBS: [&str; 7] = ["c", "m", "dl", "rt", "pthread", "util", "stdc++"];

/// A place to search.
#[derive(Debug, Default)]
pub(super) struct Root {
    pub(super) path: PathBuf,
    /// Who named it, for messages.
    pub(super) origin: String,
    /// Somebody says that the SDK is there. Only a default may turn out empty.
    pub(super) claimed: bool,
    /// All that is below it belongs to the SDK, so any folder may be searched.
    pub(super) is_archive: bool,
    /// What pkg-config adds to the usual folders, and the libraries that it names.
    pub(super) include_dirs: Vec<PathBuf>,
    pub(super) lib_dirs: Vec<PathBuf>,
    pub(super) libs: Vec<String>,
    pub(super) flags: Vec<String>,
    pub(super) version: Option<String>,
}

impl Root {
    pub(super) fn claimed(path: &Path, origin: String) -> Result<Self> {
        if !path.is_dir() {
            bail!("{origin} gives {}, which is not a folder", path.display());
        }
        Ok(Self { path: files::resolve(path)?, origin, claimed: true, ..Self::default() })
    }
}

/// The inner error lists the ways that were tried.
pub(super) fn find(
    spec: &Prebuilt,
    settings: &SearchSettings<'_>,
) -> Result<Result<Root, Vec<String>>> {
    let SearchSettings { host, folder, .. } = settings;
    let mut tried = Vec::new();
    if let Some(variable) = &spec.root_env {
        match host.path(variable) {
            Some(path) => return Root::claimed(&path, variable.clone()).map(Ok),
            None => tried.push(format!("{variable} is not set")),
        }
    }
    if let Some((program, arguments)) = spec.root_command.split_first() {
        let origin = format!("`{}`", spec.root_command.join(" "));
        let named = if program.contains('/') {
            folder.join(program).display().to_string()
        } else {
            program.clone()
        };
        match host.find(&named) {
            // A program of this machine describes this machine's installation.
            Some(_) if settings.target.is_cross() && !program.contains('/') => {
                tried.push(format!("{origin} is not asked in a cross build"))
            }
            Some(program) => {
                let answer =
                    process::text(Command::new(program).args(arguments).current_dir(folder))
                        .map_err(|error| error.about(&origin))?;
                let line =
                    answer.lines().last().ok_or_else(|| error!("{origin} printed no root"))?;
                return Root::claimed(&folder.join(line.trim()), origin).map(Ok);
            }
            None => tried.push(format!("`{program}` is not installed")),
        }
    }
    if let Some(default) = &spec.root {
        let path = match (settings.sysroot, default.strip_prefix('/')) {
            (Some(sysroot), Some(below)) => sysroot.join(below),
            _ => folder.join(default),
        };
        match Root::claimed(&path, "the default".to_owned()) {
            Ok(root) => return Ok(Ok(Root { claimed: false, ..root })),
            Err(_) => tried.push(format!("{} does not exist", path.display())),
        }
    }
    if let Some(package) = &spec.pkg_config {
        match from_pkg_config(package, settings)? {
            Ok(root) => return Ok(Ok(root)),
            Err(why) => tried.push(why),
        }
    }
    Ok(Err(tried))
}

fn from_pkg_config(package: &str, settings: &SearchSettings<'_>) -> Result<Result<Root, String>> {
    let program = settings.host.require("pkg-config", "pkg-config")?;
    let sysroot = settings.sysroot.unwrap_or(Path::new("/"));
    let ask = |questions: &[&str]| {
        let mut command = Command::new(&program);
        command.env_remove("PKG_CONFIG_SYSROOT_DIR").env("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "1");
        if settings.target.is_cross() || settings.sysroot.is_some() {
            let own = format!("usr/lib/{}", settings.target.gnu_triple());
            // Without a sysroot, the folders with no architecture in their name are the host's.
            let all = [&own, "usr/lib64", "usr/lib", "usr/share"];
            let folders = if settings.sysroot.is_some() { &all[..] } else { &all[..1] };
            let folders = folders.iter().map(|folder| sysroot.join(folder).join("pkgconfig"));
            command
                .env_remove("PKG_CONFIG_PATH")
                .env("PKG_CONFIG_LIBDIR", std::env::join_paths(folders).unwrap_or_default());
        }
        process::text(command.args(questions).args(["--", package]))
    };
    let Ok(version) = ask(&["--modversion"]) else {
        return Ok(Err(format!("pkg-config does not know `{package}`")));
    };
    let place = |path: &str| {
        if Path::new(path).starts_with(sysroot) {
            PathBuf::from(path)
        } else {
            sysroot.join(path.trim_start_matches('/'))
        }
    };
    let flags = shlex::split(&ask(&["--cflags", "--libs"])?).unwrap_or_default();
    let values =
        |option: &'static str| flags.iter().filter_map(move |flag| flag.strip_prefix(option));
    let variable =
        |name: &str| ask(&[&format!("--variable={name}")]).map(|value| value.replace("\\ ", " "));
    let (prefix, libdir) = (variable("prefix")?, variable("libdir")?);
    let origin = format!("pkg-config's `{package}`");
    if prefix.is_empty() {
        return Err(
            error!("{origin} defines no `prefix`").hint("name the root with `root-env` or `root`")
        );
    }
    Ok(Ok(Root {
        include_dirs: values("-I").map(place).collect(),
        lib_dirs: values("-L")
            .chain(Some(libdir.as_str()).filter(|folder| !folder.is_empty()))
            .map(place)
            .collect(),
        libs: values("-l")
            .filter(|name| !TOOLCHAIN_LIBS.contains(name))
            .map(str::to_owned)
            .collect(),
        flags: flags
            .iter()
            .filter(|flag| {
                ["-D", "-U", "-f", "-m", "-pthread"].iter().any(|start| flag.starts_with(start))
            })
            .cloned()
            .collect(),
        version: Some(version),
        ..Root::claimed(&place(&prefix), origin)?
    }))
}
