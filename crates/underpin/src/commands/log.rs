//! `log`: what a dependency's last build has printed.

use underpin_base::{Error, Result, error, files, process};

use crate::workspace::Workspace;

pub(crate) fn run(workspace: &Workspace<'_>, name: &str) -> Result<()> {
    let Workspace { manifest, cache, reporter, host, .. } = workspace;
    manifest.dep(name).map_err(Error::usage)?;
    let plan = workspace.plan(workspace.select(&workspace.settings.request)?)?;
    let own = plan.units.last().map(|unit| cache.log(&unit.dep.name, unit.key));
    // The manifest may have changed since the build.
    let folder = cache.folder("logs");
    let all = files::list(&folder, |_| true).unwrap_or_default();
    let others = all
        .iter()
        .filter(|file| files::name_of(file).rsplit_once('-').is_some_and(|(own, _)| own == name));
    let newest = others
        .map(|file| folder.join(file))
        .max_by_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    let file = own.filter(|file| file.is_file()).or(newest).ok_or_else(|| {
        error!("{name} has not been built with this cache")
            .hint(format!("`{} deps --rebuild {name}` builds it", host.command))
    })?;
    let mut printed = Ok(());
    process::lines(fs_err::File::open(file)?, &mut |line| {
        if printed.is_ok() {
            printed = reporter.data(line);
        }
    })?;
    printed
}
