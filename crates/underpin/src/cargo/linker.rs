//! With a `[cargo]` table, Cargo links through a script that gives each user of the prefix a RUNPATH.
//! So a program needs no build script of its own to load our libraries, whichever crate links them.

use std::path::{Path, PathBuf};

use underpin_base::{Result, Target, files, process, runpath};
use underpin_engine::store::METADATA;

use crate::workspace::{ENV_FILE, UsersSetting, Workspace};

/// Whether the manifest has a `[cargo]` table that sets something.
pub(super) fn is_wanted(workspace: &Workspace<'_>) -> bool {
    let table = &workspace.manifest.raw.cargo;
    table.pkg_config.is_some() || !table.env.is_empty()
}

/// Lines for a script that ends by running a compiler with `"$@"`. They also find a library that `#[link]` alone names.
pub(super) fn runpath_lines(workspace: &Workspace<'_>) -> Result<String> {
    let prefix = &workspace.prefix;
    let is_usable = prefix.to_str().is_some_and(|text| !text.contains([':', '$']));
    if !is_wanted(workspace) || !is_usable || workspace.manifest.raw.project.runpath == Some(false)
    {
        return Ok(String::new());
    }
    let others = files::read_text_if_any(&prefix.join(METADATA).join("runpath"))?;
    let folders = ["lib"]
        .into_iter()
        .chain(others.lines())
        .map(|folder| prefix.join(folder).display().to_string());
    // As long as `underpin-link` makes it, so that nothing in a finished binary depends on this machine's paths.
    let mut entries =
        format!("{}:$ORIGIN/../lib:{}", Vec::from_iter(folders).join(":"), runpath::PADDING);
    while !entries.len().is_multiple_of(1024) {
        entries.push(if entries.len() % 128 == 64 { '/' } else { '-' });
    }
    let [prefix, option] = [prefix.display().to_string(), format!("-rpath={entries}")]
        .map(|word| process::quote(&word));
    Ok(format!(
        "for word; do\n\
         file={prefix}/lib/lib${{word#-l}}\n\
         case \"$word $* \" in\n\
         *{prefix}* | *'/underpin-lib '*) break ;;\n\
         -l*) if [ -e \"$file.so\" ]; then set -- \"$@\" -L{prefix}/lib; elif [ -e \"$file.a\" ]; then\n\
         echo \"$file.a is static, so a build script must link it with underpin_link::link\" >&2; exit 1; fi ;;\n\
         esac\n\
         done\n\
         case \" $* \" in\n\
         *' -static '* | *' -static-pie '* | *'{}'*) ;;\n\
         *{prefix}* | *'/underpin-lib '* | ' @'*) set -- \"$@\" -Wl,--enable-new-dtags -Xlinker {option} ;;\n\
         esac\n",
        runpath::PADDING
    ))
}

/// The script for this machine's own target, unless the user's settings name a linker.
pub(super) fn for_plain_cargo(workspace: &Workspace<'_>) -> Result<Option<PathBuf>> {
    let Workspace { host, cargo, target, .. } = workspace;
    if !matches!(cargo.setting(host, Target::host()?, "linker"), UsersSetting::Nothing) {
        return Ok(None);
    }
    // It lies beside the settings that name it, so that `cargo clean` removes both or neither.
    let file = cargo.root.join(Path::new(ENV_FILE).with_file_name("linker"));
    if !target.is_cross() {
        let text = format!("#!/bin/sh\n{}exec cc \"$@\"\n", runpath_lines(workspace)?);
        if !files::holds(&file, text.as_bytes()) {
            files::replace(&file, text.as_bytes())?;
            files::set_mode(&file, true)?;
        }
    }
    Ok(file.exists().then_some(file))
}
