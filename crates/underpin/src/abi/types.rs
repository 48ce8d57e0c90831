//! Has libabigail's `abidiff` compare the types in two libraries' debug information.

use std::path::PathBuf;
use std::process::Command;

use underpin_base::process::{self, Streams};
use underpin_base::{Result, error};
use underpin_engine::stage::debug_path;

use super::compare::{Comparison, Status};
use super::library::Library;
use crate::workspace::Workspace;

/// The bits of abidiff's exit status that say that it has found a change, or an incompatible one.
const CHANGES: i32 = 4 | 8;

pub(crate) struct Abidiff<'a> {
    workspace: &'a Workspace<'a>,
    program: PathBuf,
}

impl<'a> Abidiff<'a> {
    pub(crate) fn find(workspace: &'a Workspace<'a>) -> Result<Self> {
        Ok(Self {
            workspace,
            program: workspace.host.require("abidiff", "abigail-tools` or `libabigail")?,
        })
    }

    /// Adds abidiff's report to a library that has kept its SONAME. A report makes it broken.
    pub(crate) fn check(&self, comparison: &mut Comparison<'_>) -> Result<()> {
        let Some((old, new)) = comparison.old.zip(comparison.new) else { return Ok(()) };
        if old.soname != new.soname || old.content.sha256 == new.content.sha256 {
            return Ok(());
        }
        let task = self.workspace.reporter.task(old.soname.clone());
        task.step("compare types");
        // The user's variables could add suppressions, or name a server for debug information.
        let mut command = Command::new(&self.program);
        command.env_clear().args([
            "--no-added-syms",
            "--fail-no-debug-info",
            "--no-default-suppression",
        ]);
        for (number, side, library) in [(1, "old", old), (2, "new", new)] {
            if !library.content.elf.debug_sections {
                command
                    .arg(format!("--debug-info-dir{number}"))
                    .arg(self.debug_folder(side, library)?);
            }
            // A type that no installed header defines is the library's own business.
            let headers = library.content.root.join("include");
            if headers.is_dir() {
                command.arg(format!("--headers-dir{number}")).arg(headers);
            }
        }
        command.args([&old.content.file, &new.content.file]);
        task.output(&process::display(&command));
        let mut report = Vec::new();
        let status =
            process::stream(command, Streams::Both, &mut |line| report.push(line.to_owned()))?;
        match status.code() {
            Some(0) => {}
            Some(code) if code & !CHANGES == 0 => {
                (comparison.types, comparison.status) = (Some(report.join("\n")), Status::Broken);
            }
            _ => return Err(error!("abidiff failed for {} ({status})", old.soname).details(report)),
        }
        Ok(())
    }

    /// The cache has the debug information of all its entries, and an unpacked package may have its own.
    fn debug_folder(&self, side: &str, library: &Library) -> Result<PathBuf> {
        let file = library.content.elf.build_id.as_deref().and_then(debug_path);
        let root = &library.content.root;
        let packaged = root.ancestors().map(|top| top.join("usr/lib/debug"));
        let mut folders =
            [self.workspace.cache.debug(), root.join("lib/debug")].into_iter().chain(packaged);
        file.and_then(|file| folders.find(|folder| folder.join(&file).is_file())).ok_or_else(|| {
            error!("there is no debug information for the {side} {}", library.path)
                .hint("it is kept in the cache that the library was built with; without --types, only symbols are compared")
        })
    }
}
