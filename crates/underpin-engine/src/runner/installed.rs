//! Looks at what an install step has done. Hand-written ones often do something other than they were asked to.

use std::path::Path;

use underpin_base::elf::library_name;
use underpin_base::{Result, Task, error, files};

use crate::builder::{Builder, Context, SYSTEM_FOLDERS, detect, gather};
use crate::manifest::builders::BuilderName;

/// `built` is where the build has left what it made.
pub(super) fn complete(
    builder: &Builder,
    context: &Context<'_>,
    built: &Path,
    task: &Task<'_>,
) -> Result<()> {
    let (installed, name) = (context.work.installed(), builder.name());
    // The libraries read the system's own folders, and the prefix keeps what the project has put there.
    for (_, folder, place) in SYSTEM_FOLDERS {
        let folder = context.work.destdir().join(&folder[1..]);
        for path in files::list(&folder, |_| false).unwrap_or_default() {
            let to = installed.join(place).join(&path);
            files::create_parent(&to)?;
            fs_err::rename(folder.join(path), to)?;
        }
    }
    let listing = |folder: &Path| files::list(folder, |_| false).unwrap_or_default();
    if listing(&context.work.destdir()).is_empty()
        && ![BuilderName::Script, BuilderName::None].contains(&name)
    {
        task.note("the project installs nothing, so its libraries and headers are collected");
        gather::install(&context.project, built, &installed)?;
    }
    let is_code = |path: &Path| {
        path.iter().any(|part| part == "bin" || part == "sbin")
            || library_name(&files::name_of(path)).is_some()
            || path.extension() == Some("so".as_ref())
    };
    if name == BuilderName::Make
        && !listing(&installed).iter().any(|path| is_code(path))
        && detect::has_code(&context.project)?
    {
        return Err(error!("make has built no library and no program, although the source has code")
            .hint("name the goals in `make.targets` and `make.install-targets`, or set `builder = \"none\"` to take only the headers"));
    }
    Ok(())
}
