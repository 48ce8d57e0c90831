//! Reads which options a Meson project declares, and which of its targets it installs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::files;

use crate::builder::detect;

pub(super) enum Kind {
    Boolean,
    Feature,
    Array,
    /// With its declaration, which lists the choices.
    Combo(String),
    Other,
}

impl Kind {
    pub(super) fn is_switch(&self) -> bool {
        matches!(self, Self::Boolean | Self::Feature)
    }
    /// The manifest spells booleans, options and lists as CMake does.
    pub(super) fn spell(&self, value: &str) -> String {
        let spellings = match (value, self) {
            ("ON", _) | ("true", Self::Feature) => ["true", "enabled", "on", "yes"],
            ("OFF", _) | ("false", Self::Feature) => ["false", "disabled", "off", "no"],
            (_, Self::Array) if !value.starts_with('[') => return value.replace(';', ","),
            _ => return value.to_owned(),
        };
        let known = spellings.into_iter().find(|word| match self {
            Self::Feature => word.ends_with("abled"),
            Self::Combo(declaration) => declaration.contains(&format!("'{word}'")),
            _ => true,
        });
        known.unwrap_or(value).to_owned()
    }
}

pub(super) fn declared_options(project: &Path) -> BTreeMap<String, Kind> {
    let text = ["meson.options", "meson_options.txt"]
        .map(|name| detect::text_of(&project.join(name)))
        .concat();
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let code =
        code.flat_map(|line| ["\n"].into_iter().chain(line.split_whitespace())).collect::<String>();
    let declared = code.split("\noption(").skip(1).filter_map(|declaration| {
        let declaration = declaration.replace('\n', "");
        let quoted = |text: &str| text.split('\'').nth(1).map(str::to_owned);
        let kind = match quoted(declaration.split_once(",type:")?.1)?.as_str() {
            "boolean" => Kind::Boolean,
            "feature" => Kind::Feature,
            "array" => Kind::Array,
            "combo" => Kind::Combo(declaration.clone()),
            _ => Kind::Other,
        };
        Some((quoted(&declaration)?, kind))
    });
    declared.collect()
}

/// Many projects build tests and examples with no option to stop them. An empty list means all targets.
pub(super) fn installed_targets(build: &Path) -> Vec<PathBuf> {
    #[derive(Deserialize)]
    struct Described {
        installed: bool,
        build_by_default: bool,
        #[serde(rename = "type")]
        kind: String,
        filename: Vec<PathBuf>,
    }
    let targets: Vec<Described> =
        files::read_json(&build.join("meson-info/intro-targets.json")).unwrap_or_default();
    // An install script may copy what a custom target has made.
    let wanted = targets
        .into_iter()
        .filter(|target| target.installed || target.build_by_default && target.kind == "custom");
    wanted.flat_map(|target| target.filename).map(|file| files::relative(build, &file)).collect()
}
