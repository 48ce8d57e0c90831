//! Finds Cargo's folders the way Cargo does, without starting it.

use std::path::{Path, PathBuf};

use underpin_base::{Host, Result, Target, error, files};

/// Below the workspace's root wherever the target folder is, because a committed file names it.
pub(crate) const ENV_FILE: &str = "target/third_party/env.toml";

#[derive(Debug)]
pub(crate) struct CargoLayout {
    /// The workspace's root, or the manifest's folder where there is no Cargo project.
    pub(crate) root: PathBuf,
    pub(crate) target_dir: PathBuf,
    pub(crate) home: Option<PathBuf>,
    /// The user's own, such as sccache.
    pub(crate) rustc_wrapper: Option<PathBuf>,
    /// `build.target`, if it names one target.
    pub(crate) target: Option<String>,
    /// Cargo's settings files, the nearest first, each with the folder that its paths are relative to.
    configs: Vec<(PathBuf, toml::Table)>,
}

/// What the user has set for a target.
pub(crate) enum UsersSetting {
    Nothing,
    Program(PathBuf),
    /// A list, or something under a `cfg` condition.
    Other,
}

fn program(base: &Path, name: &str) -> PathBuf {
    if name.contains('/') { base.join(name) } else { name.into() }
}

/// The variable for a key of Cargo's `[target.TRIPLE]`.
pub(crate) fn target_variable(target: Target, key: &str) -> String {
    format!("CARGO_TARGET_{target}_{key}").replace('-', "_").to_uppercase()
}

/// Parses a file of Cargo's that is only read.
pub(crate) fn read_toml<T: serde::de::DeserializeOwned>(path: &Path, limit: u64) -> Result<T> {
    toml::from_str(&files::read_text(path, limit)?)
        .map_err(|error| error!("cannot read {}", path.display()).detail(error.message()))
}

fn read(path: &Path) -> Result<Option<toml::Table>> {
    path.is_file().then(|| read_toml(path, 16 << 20)).transpose()
}

/// The nearest `Cargo.toml` with `[workspace]` that does not exclude the nearest package, else that package.
fn workspace_root(folder: &Path) -> Result<PathBuf> {
    let mut package: Option<&Path> = None;
    for candidate in folder.ancestors() {
        let Some(table) = read(&candidate.join("Cargo.toml"))? else {
            continue;
        };
        let package = *package.get_or_insert(candidate);
        if let Some(workspace) = table.get("workspace") {
            let excluded =
                workspace.get("exclude").and_then(toml::Value::as_array).into_iter().flatten();
            if !excluded
                .filter_map(toml::Value::as_str)
                .any(|path| package.starts_with(candidate.join(path)))
            {
                return Ok(candidate.to_owned());
            }
        }
    }
    Ok(package.unwrap_or(folder).to_owned())
}

impl CargoLayout {
    pub(crate) fn find(folder: &Path, host: &Host) -> Result<Self> {
        let root = workspace_root(folder)?;
        let home = host.path("CARGO_HOME").or_else(|| Some(host.path("HOME")?.join(".cargo")));
        let mut target_dir =
            host.path("CARGO_TARGET_DIR").or_else(|| host.path("CARGO_BUILD_TARGET_DIR"));
        let mut rustc_wrapper = host
            .variable("RUSTC_WRAPPER")
            .or(host.variable("CARGO_BUILD_RUSTC_WRAPPER"))
            .map(PathBuf::from);
        let (mut target, mut configs) =
            (host.text("CARGO_BUILD_TARGET").map(str::to_owned), Vec::new());
        for config_folder in
            folder.ancestors().map(|folder| folder.join(".cargo")).chain(home.clone())
        {
            let Some(config) =
                read(&config_folder.join("config"))?.or(read(&config_folder.join("config.toml"))?)
            else {
                continue;
            };
            let setting = |key: &str| {
                config.get("build")?.get(key)?.as_str().filter(|value| !value.is_empty())
            };
            let base = files::folder_of(&config_folder);
            target_dir = target_dir.or(setting("target-dir").map(|path| base.join(path)));
            rustc_wrapper =
                rustc_wrapper.or(setting("rustc-wrapper").map(|name| program(base, name)));
            let listed = config
                .get("build")
                .and_then(|build| build.get("target")?.as_array())
                .filter(|list| list.len() == 1);
            target = target.or(setting("target")
                .or(listed.and_then(|list| list[0].as_str()))
                .map(str::to_owned));
            configs.push((base.to_owned(), config));
        }
        let target_dir = files::resolve(&target_dir.unwrap_or_else(|| root.join("target")))?;
        Ok(Self { root, target_dir, home, rustc_wrapper, target, configs })
    }

    /// `key` is `linker` or `runner`.
    pub(crate) fn setting(&self, host: &Host, target: Target, key: &str) -> UsersSetting {
        if let Some(name) = host.text(&target_variable(target, key)) {
            return UsersSetting::Program(program(&host.cwd, name));
        }
        let tables = || {
            self.configs
                .iter()
                .filter_map(|(base, config)| Some((base, config.get("target")?.as_table()?)))
        };
        let named = tables()
            .find_map(|(base, targets)| Some((base, targets.get(&target.to_string())?.get(key)?)));
        let may_hold =
            |condition: &str| condition.starts_with("cfg(") && super::cfg::holds(condition, target);
        let mut conditions = tables().flat_map(|(_, targets)| targets);
        match named {
            Some((base, toml::Value::String(name))) => UsersSetting::Program(program(base, name)),
            Some(_) => UsersSetting::Other,
            None if conditions
                .any(|(condition, table)| may_hold(condition) && table.get(key).is_some()) =>
            {
                UsersSetting::Other
            }
            None => UsersSetting::Nothing,
        }
    }
}
