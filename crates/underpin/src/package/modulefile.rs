//! Writes the Lmod modulefile, which finds the package from its own place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::{Result, name};
use underpin_engine::manifest::package::Variable;

use super::tree::Tree;
use super::{Environment, Metadata, SiteChoice, template};

/// A Lua expression: the folder that holds `share/modulefiles/NAME/VERSION.lua`.
const ROOT: &str = r#"myFileName():match("^(.*)/[^/]+/[^/]+/[^/]+/[^/]+$")"#;

pub(super) fn add(
    tree: &mut Tree,
    metadata: &Metadata<'_>,
    site: Option<&SiteChoice>,
) -> Result<()> {
    let project = &metadata.project;
    let place = format!("share/modulefiles/{}/{}.lua", project.name, project.version);
    let template = &metadata.table.modulefile;
    if tree.entries.contains_key(Path::new(&place)) && template.is_none() && site.is_none() {
        return Ok(());
    }
    let environment = Environment::new(project, tree.entries.keys().map(PathBuf::as_path), site)?;
    let settings = settings(&environment);
    let own = match template {
        Some(file) => {
            let values = values(metadata, settings);
            template::fill(&project.workspace.manifest, file, ["@", "@"], |name, _| {
                match values.get(name) {
                    None if template::is_name(name, "") => {
                        Err(name::unknown("placeholder", name, values.keys())
                            .retitled(format!("nothing fills `@{name}@`"))
                            .hint(format!(
                                "give it in `[package.placeholders]` as `{name} = \"…\"`"
                            )))
                    }
                    value => Ok(value.cloned()),
                }
            })?
        }
        None => format!(
            "help(\"{}\")\nwhatis(\"Name: {}\")\nwhatis(\"Version: {}\")\nwhatis(\"Description: {}\")\n\n{settings}\n",
            escape(&metadata.description),
            project.name,
            project.version,
            escape(&metadata.summary),
        ),
    };
    let site = &environment.site;
    let call = |function: &str, (name, value): (&Variable, &String)| {
        format!("{function}(\"{}\", \"{}\")\n", name.0, escape(value))
    };
    // Lmod loads a module where its line stands, and whatever is added to a search path later goes in front.
    let (starts, values): (Vec<_>, Vec<_>) = site.env.iter().partition(|(name, _)| {
        site.paths.contains_key(*name)
            || environment.folders.iter().any(|(ours, _)| *ours == name.0)
    });
    let mut text = String::from_iter(
        site.modules.iter().map(|module| format!("depends_on(\"{}\")\n", escape(module))),
    );
    text.extend(starts.into_iter().map(|variable| call("setenv", variable)));
    text.extend(site.paths.iter().map(|variable| call("prepend_path", variable)));
    text += &own;
    text.extend(values.into_iter().map(|variable| call("setenv", variable)));
    tree.write(place.as_ref(), text, None)
}

fn settings(environment: &Environment) -> String {
    let mut text = format!("local root = {ROOT}\nsetenv(\"{}\", root)", environment.root_variable);
    // Each goes in front, so the last comes out first.
    for (variable, folder) in environment.folders.iter().rev() {
        text += &match folder.to_string_lossy().as_ref() {
            "" => format!("\nprepend_path(\"{variable}\", root)"),
            folder => format!("\nprepend_path(\"{variable}\", root .. \"/{}\")", escape(folder)),
        };
    }
    text
}

fn values(metadata: &Metadata<'_>, settings: String) -> BTreeMap<String, String> {
    let project = &metadata.project;
    let built_in = [
        ("NAME", project.name.clone()),
        ("VERSION", project.version.clone()),
        ("INSTALL_DIR", escape(&metadata.install_dir.to_string_lossy())),
        ("ROOT", ROOT.to_owned()),
        ("SETTINGS", settings),
    ];
    let written =
        metadata.table.placeholders.iter().filter(|(name, _)| template::is_name(name, ""));
    let written = written.map(|(name, value)| (name.clone(), escape(value.get_ref())));
    built_in.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(written).collect()
}

/// For the inside of a Lua string. Nothing in the result can end one, whichever quotes it has.
fn escape(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '\\' | '"' | '\'' => format!("\\{c}"),
        '\n' => r"\n".to_owned(),
        c if c == ']' || c.is_ascii_control() => format!("\\{:03}", u32::from(c)),
        c => c.to_string(),
    });
    escaped.collect()
}
