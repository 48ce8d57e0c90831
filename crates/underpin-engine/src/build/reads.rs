//! Gathers what the commands of one build have read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::{Elf, Result, Sha256, files};

use super::folders::Given;
use super::job::Job;
use crate::audit::CompileCommand;
use crate::builder::Work;
use crate::host_files::{COMPILER, HostFiles};
use crate::store::Reads;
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
}

/// Whether the compiler adds this archive by itself, as a part of its own runtime or of the C library's.
fn is_implied(name: &str) -> bool {
    library_name(&files::name_of(name.as_ref())).is_some_and(|name| {
        ["gcc", "gcc_eh", "gcov", "asan", "tsan", "ubsan"].contains(&name)
            || name.ends_with("_nonshared")
            || name.starts_with("clang_rt.")
    })
}

/// `configured_from` is what the build system itself has read.
pub(super) fn gather(
    job: &Job<'_>,
    traced: &[Traced],
    configured_from: &[PathBuf],
    host_files: &HostFiles<'_>,
) -> Result<Gathered> {
    let (toolchain, Given { needs, tools, .. }) = (&job.unit.toolchain, job.given);
    let paths = BTreeSet::from_iter(
        traced.iter().flat_map(|command| &command.files).chain(configured_from),
    );
    let mut recorded = host_files.record(paths.into_iter(), toolchain, job.started)?;
    // An SDK is declared, so its archives are no surprise.
    let in_sdks =
        needs.iter().filter_map(|(_, need)| need.output.sdk.as_ref()).flat_map(|sdk| &sdk.files);
    let in_sdks =
        BTreeSet::from_iter(in_sdks.flat_map(|file| job.work.needs().join(file).canonicalize()));
    let links = traced.iter().filter_map(|command| {
        let (name, build_id) = command.linked.clone()?;
        let archives = command
            .archives
            .iter()
            .filter(|path| !path.canonicalize().is_ok_and(|real| in_sdks.contains(&real)));
        let names = archives
            .filter_map(|path| host_files.name(path, toolchain))
            .filter(|name| !is_implied(name) && !name.starts_with("<sdk "));
        let archives =
            names.filter_map(|name| Some((name.clone(), *recorded.hashes.get(&name)?))).collect();
        Some(Link { name, build_id, archives })
    });
    let archives = LinkedArchives(links.collect());
    // A tool is looked at only when its user is built, so the user answers for the tool's host files too.
    for (name, hash) in
        tools.iter().filter_map(|(_, tool)| tool.output.reads.as_ref()).flat_map(Reads::host_files)
    {
        if let (true, Ok(hash)) = (name != COMPILER, hash.parse()) {
            recorded.hashes.entry(name.to_owned()).or_insert(hash);
        }
    }
    let direct = needs.iter().filter(|(name, _)| job.unit.dep.needs.contains(name));
    let mut digests =
        Vec::from_iter(direct.map(|(name, need)| ((*name).clone(), need.output.digest())));
    digests.sort();
    let reads = Reads::new(&recorded.hashes, toolchain.setup.sysroot.is_some(), digests);
    Ok(Gathered { reads, archives, unsettled: recorded.unsettled })
}

/// The source files whose change the build system follows, and those that a command reads behind its back.
pub(super) fn followed(work: &Work, traced: &[Traced]) -> [BTreeSet<PathBuf>; 2] {
    let known = CompileCommand::read_all(&work.build().join("compile_commands.json"));
    let known = BTreeSet::from_iter(known.iter().map(|command| command.parse().1));
    let (source, mut sets) = (work.source(), [BTreeSet::new(), BTreeSet::new()]);
    for command in traced.iter().filter(|command| !command.probe) {
        let is_followed = command.followed.as_ref().is_some_and(|output| known.contains(output));
        let inner = command
            .files
            .iter()
            .filter_map(|file| Some(files::normalise(file).strip_prefix(&source).ok()?.to_owned()));
        sets[usize::from(!is_followed)].extend(inner);
    }
    sets
}
