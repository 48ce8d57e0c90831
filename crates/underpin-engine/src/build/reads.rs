//! Gathers what the commands of one build have read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::{Elf, Result, Sha256, elf, files};

use super::folders::Given;
use super::job::Job;
use crate::host_files::{Answer, COMPILER, HostFiles};
use crate::store::Reads;
use crate::watcher::{Event, Log};
use crate::wrapper::Traced;

/// The host's archives that went into each linked file.
#[derive(Default)]
pub struct LinkedArchives(Vec<Link>);

struct Link {
    name: String,
    build_id: Option<String>,
    archives: BTreeMap<String, Sha256>,
}

impl LinkedArchives {
    /// Those of an installed binary, which may have another name by now.
    pub fn of(&self, path: &Path, elf: &Elf) -> BTreeMap<String, Sha256> {
        let made_it = |link: &&Link| {
            link.build_id == elf.build_id
                && (elf.build_id.is_some() || link.name == files::name_of(path))
        };
        self.0.iter().filter(made_it).flat_map(|link| link.archives.clone()).collect()
    }
}

pub(super) struct Gathered {
    pub(super) reads: Reads,
    pub(super) archives: LinkedArchives,
    pub(super) unsettled: Option<PathBuf>,
    pub(super) hidden: Vec<String>,
    pub(super) unwatched: Vec<String>,
}

/// Whether the compiler adds this archive by itself, as a part of its own runtime or of the C library's.
fn is_implied(name: &str) -> bool {
    library_name(&files::name_of(name.as_ref())).is_some_and(|name| {
        ["gcc", "gcc_eh", "gcov", "asan", "tsan", "ubsan"].contains(&name)
            || name.ends_with("_nonshared")
            || name.starts_with("clang_rt.")
    })
}

/// `hides_packages` says whether all of the system's packages were hidden from the build.
pub(super) fn gather(
    job: &Job<'_>,
    log: &Log,
    hides_packages: bool,
    host_files: &HostFiles<'_>,
) -> Result<Gathered> {
    let (toolchain, Given { needs, tools, .. }) = (&job.unit.toolchain, job.given);
    let mut recorded = host_files.record(log, toolchain, hides_packages, job.started);
    // An SDK is declared, so its archives are no surprise.
    let in_sdks =
        needs.iter().filter_map(|(_, need)| need.output.sdk.as_ref()).flat_map(|sdk| &sdk.files);
    let in_sdks =
        BTreeSet::from_iter(in_sdks.flat_map(|file| job.work.needs().join(file).canonicalize()));
    let links = Traced::read_all(&job.work.root)?.into_iter().filter_map(|command| {
        let Traced::Link { name, build_id, archives } = command else { return None };
        let archives = archives
            .iter()
            .filter(|path| !path.canonicalize().is_ok_and(|real| in_sdks.contains(&real)));
        let names = archives
            .filter_map(|path| Some((host_files.name(path, toolchain)?, path)))
            .filter(|(name, _)| !is_implied(name) && !name.starts_with("<sdk "));
        let archives =
            names.filter_map(|(name, path)| Some((name, Sha256::of_file(path).ok()?))).collect();
        Some(Link { name, build_id, archives })
    });
    let archives = LinkedArchives(links.collect());
    // A tool is looked at only when its user is built, so the user answers for the tool's host files too.
    for (name, answer) in
        tools.iter().filter_map(|(_, tool)| tool.output.reads.as_ref()).flat_map(Reads::host_files)
    {
        if let (true, Some(answer)) = (name != COMPILER, Answer::parse(answer)) {
            recorded.add(name.to_owned(), answer);
        }
    }
    let direct = needs.iter().filter(|(name, _)| job.unit.dep.needs.contains(name));
    let mut digests =
        Vec::from_iter(direct.map(|(name, need)| ((*name).clone(), need.output.digest())));
    digests.sort();
    let reads = Reads::new(&recorded.answers, toolchain.setup.sysroot.is_some(), digests);
    // One file may have been asked for through a link to its folder too.
    let real =
        |file: &Path| Some(files::folder_of(file).canonicalize().ok()?.join(file.file_name()?));
    let hidden = BTreeSet::from_iter(
        log.all(Event::Withheld).filter_map(real).filter(|file| file.is_file()),
    );
    let is_binary = |program: &&Path| elf::read(program).is_ok_and(|bytes| bytes.is_some());
    let unwatched =
        log.unwatched().filter(|program| !program.starts_with(&job.work.root)).filter(is_binary);
    Ok(Gathered {
        reads,
        archives,
        unsettled: recorded.unsettled,
        hidden: hidden.iter().filter_map(|file| host_files.name(file, toolchain)).collect(),
        unwatched: unwatched
            .filter_map(|program| host_files.name(program, toolchain))
            .map(|name| name.replace("<PATH>/", ""))
            .collect(),
    })
}
