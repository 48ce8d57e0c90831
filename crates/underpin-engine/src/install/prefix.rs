//! The prefix: the tree that crates link against, and its receipt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::digests::changed_during_run;
use underpin_base::listing::Content;
use underpin_base::{
    Digests, Error, Flock, Name, Reporter, Result, Sha256, Target, error, files, listing,
};

use super::observed::Observed;
use super::{foreign, link_file};
use crate::manifest::Policy;
use crate::plan::Unit;
use crate::store::{Artifact, Input, METADATA, Output, output};

const RECEIPT: &str = ".underpin/receipt.json";
/// The folders besides `lib` that programs load from.
const RUNPATH: &str = ".underpin/runpath";

const FORMAT: u32 = 1;

/// A dependency that the prefix is to hold.
pub struct Member<'a> {
    pub unit: &'a Unit,
    pub artifact: &'a Artifact,
    pub link_file: String,
}

/// Holds no path or time, so that equal selections give equal prefixes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    format: u32,
    pub target: String,
    pub deps: BTreeMap<Name, Installed>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installed {
    pub version: String,
    pub key: Sha256,
    pub inputs: Vec<Input>,
    /// The policy under which the audit passed.
    pub policy: Policy,
    pub output: Output,
    /// Whether the manifest had `incremental = false`. How else it was built is left out, as it changes no file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) from_scratch: bool,
}

impl Receipt {
    /// The text of its file, and what that leaves out.
    fn to_text(&self) -> Result<(String, Observed)> {
        let (mut receipt, mut observed) = (self.clone(), Observed::default());
        for installed in receipt.deps.values_mut() {
            observed.take_from(installed.key, &mut installed.output);
        }
        Ok((serde_json::to_string(&receipt).map_err(Error::new)? + "\n", observed))
    }
}

impl Installed {
    fn of(unit: &Unit, artifact: &Artifact) -> Self {
        Self {
            version: unit.dep.version.clone(),
            key: unit.key,
            inputs: unit.inputs.clone(),
            policy: unit.dep.policy.clone(),
            output: artifact.output.clone(),
            from_scratch: unit.dep.compile().is_some_and(|recipe| !recipe.incremental),
        }
    }
}

#[derive(Debug)]
pub struct Prefix {
    pub path: PathBuf,
    /// `None` when there is no prefix yet, or its receipt is damaged.
    pub receipt: Option<Receipt>,
}

fn is_as_written(file: &Path, content: &Content) -> bool {
    Content::read(file, Sha256::of_file).is_ok_and(|found| found.as_ref() == Some(content))
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    path.with_file_name(format!(".{}.underpin-{suffix}", files::name_of(path)))
}

/// The list of the checkout's files that build scripts check. In the prefix, it would make equal prefixes differ.
pub fn inputs_file(path: &Path) -> PathBuf {
    beside(path, "inputs")
}

/// What the builds in the prefix have read of their machine.
pub fn reads_file(path: &Path) -> PathBuf {
    beside(path, "reads")
}

/// The prefix, and the names beside it that belong to it.
pub fn own_paths(path: &Path) -> [PathBuf; 6] {
    [
        reads_file(path),
        path.to_owned(),
        inputs_file(path),
        beside(path, "lock"),
        beside(path, "new"),
        beside(path, "kept"),
    ]
}

impl Prefix {
    /// The lock lies beside the prefix, so runs with different caches share it too.
    pub fn lock(path: &Path, reporter: &Reporter) -> Result<Flock> {
        let lock = Flock::acquire(
            &beside(path, "lock"),
            &format!("the prefix {}", path.display()),
            reporter,
        )?;
        // What a killed run has left.
        for unfinished in [beside(path, "new"), files::displaced(&beside(path, "new"))] {
            files::remove(&unfinished)?;
        }
        Ok(lock)
    }

    /// Removes the whole folder. No run meets half of it, even if this one is killed.
    pub fn delete(self) -> Result<()> {
        let aside = beside(&self.path, "new");
        fs_err::rename(&self.path, &aside)?;
        Ok(files::remove(&aside)?)
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(RECEIPT).exists() || path.join(link_file::FOLDER).is_dir()
    }

    /// Refuses a folder that has content and is not a prefix.
    pub fn open(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        if !Self::is_at(path)
            && path.exists()
            && (!path.is_dir() || fs_err::read_dir(path)?.next().is_some())
        {
            return Err(error!("{} is not empty, and underpin did not make it", path.display())
                .hint("a prefix is replaced as a whole: give --prefix a new or empty folder"));
        }
        let bytes =
            files::read_limited(&path.join(RECEIPT), files::MAX_RECORD_BYTES).unwrap_or_default();
        let mut receipt = serde_json::from_slice(&bytes)
            .ok()
            .filter(|receipt: &Receipt| receipt.format == FORMAT);
        if receipt.is_none()
            && let Ok(Header { format }) = serde_json::from_slice(&bytes)
            && format > FORMAT
        {
            return Err(error!(
                "the receipt in {} has format {format}; this underpin reads format {FORMAT}",
                path.display()
            )
            .hint("use a newer underpin, or remove that folder"));
        }
        drop(bytes);
        let mut observed = Observed::read(&reads_file(path));
        for installed in receipt.iter_mut().flat_map(|receipt| receipt.deps.values_mut()) {
            observed.give_to(installed.key, &mut installed.output);
        }
        Ok(Self { path: path.to_owned(), receipt })
    }

    pub fn installed(&self, name: &Name) -> Option<&Installed> {
        self.receipt.as_ref()?.deps.get(name)
    }

    /// The dependency's files, or the first of them that is damaged.
    pub fn verify<'a>(
        &self,
        installed: &'a Installed,
        digests: &Digests,
    ) -> Result<Artifact, &'a Path> {
        match listing::first_damaged(&self.path, &installed.output.files, |file| digests.of(file)) {
            Some(path) => Err(path),
            None => Ok(Artifact { root: self.path.clone(), output: installed.output.clone() }),
        }
    }

    /// The files in the prefix that are not as the receipt lists them.
    pub fn strays(&self) -> Result<Vec<PathBuf>> {
        let Some(receipt) = &self.receipt else {
            return Ok(Vec::new());
        };
        let listed = BTreeMap::from_iter(receipt.deps.values().flat_map(|dep| &dep.output.files));
        let mut found = files::list(&self.path, |folder| folder == self.path.join(METADATA))?;
        found.retain(|path| {
            !listed.get(path).is_some_and(|content| is_as_written(&self.path.join(path), content))
        });
        Ok(found)
    }

    /// Takes the files of `names` out, and returns those that were there.
    pub fn remove(&mut self, names: &[Name]) -> Result<Vec<Name>> {
        let Some(receipt) = &mut self.receipt else {
            return Ok(Vec::new());
        };
        let mut removed = Vec::new();
        for name in names {
            let Some((name, installed)) = receipt.deps.remove_entry(name) else { continue };
            // First, so that no build script links against half a dependency.
            files::remove(&self.path.join(link_file::FOLDER).join(name.as_str()))?;
            let is_shared = |path: &PathBuf| {
                receipt.deps.values().any(|other| other.output.files.contains_key(path))
            };
            for (path, content) in
                installed.output.files.iter().filter(|(path, _)| !is_shared(path))
            {
                let full = files::normalise(&self.path.join(path));
                let folder = files::folder_of(&full);
                // A changed file, or a link on the way, is somebody's own work.
                if files::stays_inside(path)
                    && files::resolve(folder)? == folder
                    && is_as_written(&full, content)
                {
                    files::remove(&full)?;
                    for folder in folder.ancestors().take_while(|up| *up != self.path) {
                        _ = fs_err::remove_dir(folder);
                    }
                }
            }
            removed.push(name);
        }
        let (text, _) = receipt.to_text()?;
        files::replace(&self.path.join(RECEIPT), text.as_bytes())?;
        Ok(removed)
    }

    /// Makes the prefix hold `members` and no other dependency. Returns whether any of them had to change.
    pub fn update(
        &self,
        target: Target,
        members: &[Member<'_>],
        digests: &Digests,
        reporter: &Reporter,
    ) -> Result<bool> {
        let pairs = || members.iter().map(|member| (member.unit, member.artifact));
        let target = target.to_string();
        let is_recorded = self
            .receipt
            .as_ref()
            .is_some_and(|old| old.target == target && old.deps.len() == members.len())
            && pairs().all(|(unit, artifact)| {
                self.installed(&unit.dep.name) == Some(&Installed::of(unit, artifact))
            });
        // By name, so that the list does not depend on which dependencies were asked for last.
        let texts = BTreeMap::from_iter(
            members.iter().map(|member| (&member.unit.dep.name, &member.link_file)),
        );
        let mut seen = BTreeSet::new();
        let folders = texts
            .values()
            .flat_map(|text| link_file::search_folders(text))
            .filter(|folder| seen.insert(*folder));
        let folders: String = folders.map(|folder| format!("{folder}\n")).collect();
        let link_files = members.iter().map(|member| {
            (Path::new(link_file::FOLDER).join(member.unit.dep.name.as_str()), &*member.link_file)
        });
        let link_files = Vec::from_iter(link_files.chain([(RUNPATH.into(), &*folders)]));
        let is_current =
            |(path, text): &(PathBuf, &str)| files::holds(&self.path.join(path), text.as_bytes());
        if is_recorded
            && pairs().all(|(_, artifact)| artifact.root == self.path)
            && link_files.iter().all(is_current)
        {
            return Ok(false);
        }

        let deps =
            pairs().map(|(unit, artifact)| (unit.dep.name.clone(), Installed::of(unit, artifact)));
        let receipt = Receipt { format: FORMAT, target, deps: deps.collect() };
        let new = beside(&self.path, "new");
        let mut ours = foreign::Ours::new();
        for installed in
            self.receipt.iter().chain([&receipt]).flat_map(|receipt| receipt.deps.values())
        {
            for (path, content) in &installed.output.files {
                ours.entry(path).or_default().push(content);
            }
        }
        let write = || -> Result<()> {
            output::merge(
                &new,
                &pairs().map(|(unit, artifact)| (&unit.dep.name, artifact)).collect::<Vec<_>>(),
            )?;
            // Another run may have replaced an entry while it was copied.
            for (_, artifact) in pairs().filter(|(_, artifact)| artifact.root != self.path) {
                if let Some(path) =
                    listing::first_damaged(&new, &artifact.output.files, Sha256::of_file)
                {
                    return Err(changed_during_run(format!("the cached {}", path.display())));
                }
            }
            let write_text = |path: &Path, text: &str| {
                fs_err::write(new.join(path), text)?;
                files::set_mode(&new.join(path), false)
            };
            fs_err::create_dir_all(new.join(link_file::FOLDER))?;
            let (text, observed) = receipt.to_text()?;
            write_text(RECEIPT.as_ref(), &text)?;

            for (index, entry @ (path, text)) in link_files.iter().enumerate() {
                write_text(path, text)?;
                // Cargo goes by this file's time, so only the users of what has changed are rebuilt.
                if is_current(entry)
                    && members.get(index).is_none_or(|member| member.artifact.root == self.path)
                {
                    let time = fs_err::metadata(self.path.join(path))?.modified()?;
                    fs_err::File::open(new.join(path))?.file().set_modified(time)?;
                }
            }
            files::open_folders(&new)?;
            let aside = beside(&self.path, "kept");
            for (path, place) in foreign::carry_over(
                &self.path,
                &new,
                &aside,
                &ours,
                self.receipt.is_some(),
                digests,
            )? {
                reporter.warn(format!(
                    "{} in the prefix was not as underpin writes it, and is kept as {}",
                    path.display(),
                    place.display()
                ));
            }
            files::swap_in(&new, &self.path)?;
            observed.try_write(&reads_file(&self.path));
            Ok(())
        };
        write().inspect_err(|_| _ = files::remove(&new))?;
        Ok(true)
    }
}
