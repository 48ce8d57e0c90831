//! Checks installed files: three rules by the commands that compiled them, and the others by their content.

mod ceiling;
mod checks;
mod compiled;
mod devices;
mod install_path;
mod report;
pub mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::{Elf, Result, Target, files};

pub use self::ceiling::glibc_release;
pub use self::compiled::{Makeup, Objects};
pub use self::devices::is_image;
pub use self::report::{Evidence, FileReport, Verdict, enforce};
use crate::manifest::{Policy, Rule};
use crate::store::{Artifact, Compiled, METADATA, Output};

pub struct Audit<'a> {
    pub policy: &'a Policy,
    pub target: Target,
    /// The names of the files that the prefix offers to the loader.
    pub provided: &'a BTreeSet<String>,
    /// The folders of this machine, which no installed file may mention.
    pub private_paths: &'a [PathBuf],
}

/// The names under which outputs offer libraries.
pub fn provided_by<'a>(outputs: impl IntoIterator<Item = &'a Output>) -> BTreeSet<String> {
    let names = outputs.into_iter().flat_map(|output| {
        let own = output
            .files
            .keys()
            .filter(|path| path.starts_with("lib"))
            .map(|path| files::name_of(path));
        own.chain(output.sdk.iter().flat_map(|sdk| sdk.names.iter().cloned()))
    });
    names.collect()
}

impl Audit<'_> {
    /// Checks one file on its own. A link is followed.
    pub fn file(
        &self,
        path: &Path,
        shown: &Path,
        compiled: Option<&Compiled>,
    ) -> Result<FileReport> {
        self.read(path, None, shown, compiled)
    }

    /// `place` is the file's path in its tree, and `root` is that tree, if the file is checked as a member.
    fn read(
        &self,
        path: &Path,
        root: Option<&Path>,
        place: &Path,
        compiled: Option<&Compiled>,
    ) -> Result<FileReport> {
        let bytes = &fs_err::read(path)?;
        // A file that is named by itself is meant as the target's code.
        let is_named =
            path == place || place.is_absolute() || files::folder_of(place) == Path::new("");
        let is_image = is_image(place, bytes, (!is_named).then_some(self.target));
        let elf = if is_image { None } else { Elf::of(path, bytes)? };
        let mut verdicts = vec![(Rule::Paths, self.paths(bytes))];
        if !self.policy.report_only && (elf.is_some() || install_path::is_acted_on(path, bytes)) {
            let verdict = install_path::check(bytes, root, elf.is_some());
            verdicts.extend(verdict.map(|verdict| (Rule::InstallPath, verdict)));
        }
        verdicts.extend(elf.iter().flat_map(|elf| self.binary(path, elf, compiled)));
        if root.is_some()
            && let Some(soname) = elf.as_ref().and_then(|elf| elf.soname.as_ref())
        {
            verdicts.push((Rule::Links, checks::soname_link(path, soname)));
        }
        let gpu_archs = elf.iter().flat_map(|_| devices::gpu_archs(bytes)).collect();
        Ok(FileReport { gpu_archs, ..self.report(place, elf.is_some(), verdicts, compiled) })
    }

    /// Checks a file or link as a member of the tree at `root`.
    pub fn member(
        &self,
        root: &Path,
        path: &Path,
        compiled: Option<&Compiled>,
    ) -> Result<FileReport> {
        let full = root.join(path);
        if let Ok(target) = fs_err::read_link(&full) {
            let verdict = checks::link(root, path, &target, |name| {
                self.provided.contains(name) && path.starts_with("lib")
            });
            return Ok(self.report(path, false, vec![(Rule::Links, verdict)], None));
        }
        self.read(&full, Some(root), path, compiled)
    }

    pub fn artifact(&self, artifact: &Artifact) -> Result<Vec<FileReport>> {
        let Output { files, compiled, .. } = &artifact.output;
        // A stub among underpin's own files only serves a link.
        let installed = files.keys().filter(|path| !path.starts_with(METADATA));
        installed.map(|path| self.member(&artifact.root, path, compiled.get(path))).collect()
    }

    fn report(
        &self,
        path: &Path,
        binary: bool,
        verdicts: Vec<(Rule, Verdict)>,
        compiled: Option<&Compiled>,
    ) -> FileReport {
        let checks =
            verdicts.into_iter().map(|(rule, verdict)| match self.policy.waivers.get(&rule) {
                Some(reason) if binary || verdict != Verdict::Pass => {
                    (rule, Verdict::Waived(reason.0.clone()))
                }
                _ => match verdict {
                    Verdict::Fail(cause)
                        if self.policy.report_only
                            || rule != Rule::MaxGlibc
                                && compiled.is_some_and(|file| file.prebuilt) =>
                    {
                        (rule, Verdict::Reported(cause))
                    }
                    verdict => (rule, verdict),
                },
            });
        let checks: BTreeMap<Rule, Verdict> = checks.collect();
        let evidence = checks
            .iter()
            .map(|(rule, verdict)| (*rule, checks::evidence(*rule, verdict, compiled)))
            .collect();
        FileReport {
            path: path.display().to_string(),
            binary,
            checks,
            evidence,
            gpu_archs: Vec::new(),
        }
    }
}
