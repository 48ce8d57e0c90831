//! What a package says about itself: the `[package]` table with its defaults, checked.

use std::path::{Path, PathBuf};

use toml::Spanned;
use underpin_base::{Error, Name, Result, error, files};
use underpin_engine::manifest::package::Package;
use underpin_engine::plan::Plan;

use super::requires::Requires;
use crate::project::Project;
use crate::workspace::Workspace;

/// rpm and deb both keep times in 32 bits.
type Seconds = u32;

pub(crate) struct Metadata<'a> {
    pub(super) project: Project<'a>,
    pub(super) plan: &'a Plan,
    pub(super) table: Package,
    pub(super) name: String,
    pub(super) revision: String,
    /// An archive's file name, without its extension.
    pub(super) archive: String,
    pub(super) archive_root: Option<PathBuf>,
    pub(super) install_dir: PathBuf,
    pub(super) summary: String,
    pub(super) description: String,
    pub(super) maintainer: String,
    pub(super) vendor: Option<String>,
    pub(super) url: Option<String>,
    pub(super) requires: Requires,
    pub(super) time: Seconds,
}

impl<'a> Metadata<'a> {
    pub(crate) fn new(workspace: &'a Workspace<'a>, plan: &'a Plan) -> Result<Self> {
        let selection = &plan.selection;
        let project = Project::of(workspace, selection, plan.units.iter().map(|unit| &unit.dep))?;
        if !is_word(&project.version, "._+~-") {
            return Err(error!("{:?} cannot be a package's version", project.version)
                .hint("a version is one line of letters, digits, `.`, `_`, `+`, `~` and `-`"));
        }
        let table: Package = project.table(&["package"])?;
        let manifest = &workspace.manifest;
        let checked = |written: &Option<Spanned<String>>, rule: &str, holds: fn(&str) -> bool| {
            match written {
                Some(text) if !holds(text.get_ref()) => manifest.refuse(text, rule),
                text => Ok(text.clone().map(Spanned::into_inner)),
            }
        };

        let name = match &table.name {
            Some(text) => Name::try_from(text.get_ref().clone())
                .or_else(|reason| manifest.refuse(text, reason))?
                .to_string(),
            None => default_name(&project),
        };
        let rule = "a revision holds only letters, digits, `.`, `+` and `~`";
        let revision = checked(&table.revision, rule, |text| is_word(text, ".+~"))?;
        let rule = "`archive` is a file name of letters, digits, `.`, `_`, `+`, `~` and `-`";
        let archive = checked(&table.archive, rule, |text| is_word(text, "._+~-"))?;
        let rule = "`install-dir` must be an absolute path to a folder of the package's own, such as /opt/NAME";
        let install_dir = checked(&table.install_dir, rule, is_private_folder)?;
        let rule = "`maintainer` must be one line of text";
        let maintainer = checked(&table.maintainer, rule, is_line)?;
        let vendor = checked(&table.vendor, "`vendor` must be one line of text", is_line)?;
        let url =
            checked(&table.url, "`url` must be one URL, such as https://example.org", |text| {
                text.contains("://") && is_line(text) && !text.contains(char::is_whitespace)
            })?;
        let rule = "`description` must be text, with a summary on its first line";
        let text = checked(&table.description, rule, |text| {
            let mut lines = text.lines().filter(|line| !line.trim().is_empty());
            !text.trim().is_empty() && lines.all(is_line)
        })?;
        let text = text.unwrap_or_else(|| format!("Programs and libraries of {}", project.name));
        let mut lines = text.trim().lines().map(str::trim_end);

        Ok(Self {
            summary: lines.next().unwrap_or_default().to_owned(),
            description: match Vec::from_iter(lines).join("\n").trim() {
                "" => format!("This is {} {}.", project.name, project.version),
                written => written.to_owned(),
            },
            vendor,
            url,
            requires: Requires::read(manifest, &table.requires)?,
            revision: revision.unwrap_or_else(|| "1".to_owned()),
            archive: archive.unwrap_or_else(|| {
                format!("{name}-{}-{}", project.version, selection.target.arch.name)
            }),
            archive_root: (table.archive_root.as_ref())
                .map(|folder| project.folder(folder))
                .transpose()?,
            install_dir: files::normalise(install_dir.unwrap_or(format!("/opt/{name}")).as_ref()),
            // Both formats want an address, and this domain is reserved for ones that do not exist.
            maintainer: maintainer
                .unwrap_or_else(|| format!("{0} <{0}@maintainer.invalid>", project.name)),
            time: plan.epoch.try_into().map_err(|_| {
                error!("SOURCE_DATE_EPOCH is {}, later than a package can record", plan.epoch)
                    .hint("it counts seconds, not milliseconds")
            })?,
            name,
            project,
            plan,
            table,
        })
    }

    pub(super) fn title(&self) -> String {
        format!("{} {}", self.name, self.project.version)
    }

    /// Adds the dependencies that the package turns out to ship to its description.
    pub(super) fn list(&mut self, copies: &[String]) {
        if !copies.is_empty() {
            self.description +=
                &format!("\n\nIt is built with its own copies of:\n * {}", copies.join("\n * "));
        }
    }

    /// The package's time as `date -R` prints it in UTC.
    pub(super) fn date(&self) -> Result<String> {
        let time = jiff::Timestamp::from_second(self.time.into()).map_err(Error::new)?;
        Ok(time.strftime("%a, %d %b %Y %H:%M:%S +0000").to_string())
    }
}

/// Other platforms and products hold other files, so each can be installed beside the rest.
fn default_name(project: &Project<'_>) -> String {
    let (raw, selection) = (&project.workspace.manifest.raw, project.selection);
    let platform = (!raw.platform.is_empty()).then(|| selection.platform_name());
    let first = raw.project.products.first().map(Spanned::get_ref);
    let product = selection.product.as_ref().filter(|name| Some(*name) != first);
    let words = [Some(&*project.name), platform, product.map(Name::as_str)];
    Vec::from_iter(words.into_iter().flatten()).join("-")
}

fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_line(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(|c: char| c.is_control() && c != '\t')
}

/// In a folder that the system searches, a vendored library would stand in for the system's.
fn is_private_folder(text: &str) -> bool {
    const SHARED: [&str; 8] =
        ["/", "/etc", "/opt", "/usr", "/usr/lib", "/usr/lib64", "/usr/local", "/usr/share"];
    let path = files::normalise(Path::new(text));
    is_line(text) && path.is_absolute() && !SHARED.iter().any(|shared| path == Path::new(shared))
}
