//! Meson's subprojects: the copies of other libraries that a project bundles, or would download.

use std::path::Path;

use serde::Deserialize;
use underpin_base::{Result, error, files};

use crate::builder::context::Context;
use crate::builder::detect;

/// The subprojects that the configure step has taken, and the dependencies that they stand for.
fn taken(build: &Path) -> Vec<String> {
    #[derive(Deserialize)]
    struct Project {
        subprojects: Vec<Subproject>,
    }
    #[derive(Deserialize)]
    struct Subproject {
        name: String,
    }
    let log = detect::text_of(&build.join("meson-logs/meson-log.txt"));
    let fallbacks = log.lines().filter_map(|line| {
        let (name, rest) = line.split_once("Dependency ")?.1.split_once(' ')?;
        (rest.starts_with("from subproject") && rest.contains("YES")).then(|| name.to_owned())
    });
    let project = files::read_json::<Project>(&build.join("meson-info/intro-projectinfo.json"));
    let subprojects = project.into_iter().flat_map(|project| project.subprojects);
    fallbacks.chain(subprojects.map(|subproject| subproject.name)).collect()
}

/// With a bundled copy in the binary, the patches and the SBOM's entry would be for code that is not used.
pub(super) fn refuse_copies_of_needs(context: &Context<'_>) -> Result<()> {
    for name in taken(&context.work.build()) {
        if let Some(need) = context.provided.by(&name) {
            return Err(error!("Meson takes its bundled copy of {name}, although {need} is among its needs")
                .hint(format!("give {need} a version that the project accepts, or patch the project to ask for it with `dependency()`"))
                .hint(format!("to build with the bundled copy, take {need} out of `needs`")));
        }
    }
    Ok(())
}

/// The names of the wraps whose source is not in `project`.
pub fn absent_wraps(project: &Path) -> Vec<String> {
    let folder = project.join("subprojects");
    let mut absent = Vec::new();
    for path in files::list(&folder, |_| true).unwrap_or_default() {
        let file = files::name_of(&path);
        let Some(name) = file.strip_suffix(".wrap") else { continue };
        let text = detect::text_of(&folder.join(&path));
        let mut settings = text.lines().filter_map(|line| line.split_once('='));
        let directory = settings.find(|(key, _)| key.trim() == "directory");
        if !folder.join(directory.map_or(name, |(_, value)| value.trim())).is_dir() {
            absent.push(name.to_owned());
        }
    }
    absent
}
