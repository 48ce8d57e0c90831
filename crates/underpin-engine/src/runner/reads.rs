//! Gathers what the commands of one build have read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use underpin_base::elf::library_name;
use underpin_base::{Result, Sha256, elf, files};

use super::folders::Given;
use super::job::Job;
use crate::host_files::{Answer, HostFiles};
use crate::store::Reads;
use crate::toolchain::Toolchain;
use crate::watcher::{Event, Log, Logs};
use crate::wrapper::Link;

pub struct Gathered {
    pub reads: Reads,
    pub links: Vec<Link>,
    /// The name and hash of each of the links' inputs that is the host's own code.
    pub host_code: BTreeMap<PathBuf, (String, Sha256)>,
    /// A host file that changed while the build ran.
    pub unsettled: Option<PathBuf>,
    /// These two are for the fields of the same names in [`Output`](crate::store::Output).
    pub hidden: Vec<String>,
    pub unwatched: Vec<String>,
}

/// Whether the compiler adds this file by itself, as a part of its own runtime or of the C library's.
fn is_implied(file: &Path) -> bool {
    let name = files::name_of(file);
    match library_name(&name) {
        Some(name) => {
            ["gcc", "gcc_eh", "gcov", "asan", "tsan", "ubsan"].contains(&name)
                || name.ends_with("_nonshared")
                || name.starts_with("clang_rt.")
        }
        None => name.contains("crt") || name.ends_with("_preinit.o"),
    }
}

/// The programs whose reads the log lacks.
pub(super) fn unwatched<'a>(log: &'a Log, job: &Job<'_>) -> Vec<&'a Path> {
    let is_script = |program: &Path| elf::read(program).is_ok_and(|bytes| bytes.is_none());
    let links = [job.work.bin(), job.work.needs().join("bin")];
    let is_wrapper = |program: &Path| {
        links.iter().any(|folder| program.starts_with(folder) && program.is_symlink())
    };
    log.unwatched().filter(|program| !is_wrapper(program) && !is_script(program)).collect()
}

fn host_code(
    job: &Job<'_>,
    links: &[Link],
    host_files: &HostFiles<'_>,
) -> BTreeMap<PathBuf, (String, Sha256)> {
    // An SDK is declared, so its archives are no surprise.
    let sdks = job.given.needs.iter().filter_map(|(_, need)| need.output.sdk.as_ref());
    let in_sdks =
        sdks.flat_map(|sdk| &sdk.files).flat_map(|file| job.work.needs().join(file).canonicalize());
    let in_sdks = BTreeSet::from_iter(in_sdks);
    let mut found = BTreeMap::new();
    for file in BTreeSet::from_iter(links.iter().flat_map(|link| &link.inputs)) {
        if !is_implied(file)
            && let Some(name) = host_files.name(file, &job.unit.toolchain)
            && !name.starts_with("<sdk ")
            && !file.canonicalize().is_ok_and(|real| in_sdks.contains(&real))
            && let Ok(hash) = Sha256::of_file(file)
        {
            found.insert(file.clone(), (name, hash));
        }
    }
    found
}

/// Runs `steps`, and meanwhile hashes the host's files that they use, for which configuring leaves a core idle.
pub(super) fn hashing_ahead<T>(
    logs: &Logs,
    toolchain: &Toolchain,
    host_files: &HostFiles<'_>,
    steps: impl FnOnce() -> T,
) -> T {
    let (running, ended) = mpsc::channel::<()>();
    let mut start = logs.position();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let news = logs.events_from(std::mem::replace(&mut start, logs.position()));
                host_files.hash_ahead(&news.unwrap_or_default(), toolchain);
            }
        });
        let _running = running;
        steps()
    })
}

/// `hides_packages` says whether all of the system's packages were hidden from the build.
pub(super) fn gather(
    job: &Job<'_>,
    log: &Log,
    hides_packages: bool,
    host_files: &HostFiles<'_>,
) -> Result<Gathered> {
    let (toolchain, work, Given { tools, .. }) = (&job.unit.toolchain, &job.work, job.given);
    let mut recorded = host_files.record(log, toolchain, hides_packages, job.started);
    // A tool is looked at only when its user is built, so the user answers for the tool's host files too.
    for reads in tools.iter().filter_map(|(_, tool)| tool.output.reads.as_ref()) {
        for (name, answer) in reads.host_files.iter() {
            if let Some(answer) = Answer::parse(answer) {
                recorded.add(name.to_owned(), answer);
            }
        }
    }
    let unwatched = unwatched(log, job);
    let need_files = job.need_files();
    let reads = Reads {
        host_files: recorded.answers.into_iter().collect(),
        sysroot: toolchain.setup.sysroot.is_some(),
        needs: job.digests_of_needs(),
        need_files: unwatched.is_empty().then(|| need_files.record(log, &work.root, &work.needs())),
    };
    // One file may have been asked for through a link to its folder too.
    let real =
        |file: &Path| Some(files::folder_of(file).canonicalize().ok()?.join(file.file_name()?));
    let hidden = BTreeSet::from_iter(
        log.all(Event::Withheld).filter_map(real).filter(|file| file.is_file()),
    );
    let links = Link::read_all(&work.root)?;
    let unwatched = unwatched.iter().filter(|program| !program.starts_with(&work.root));
    Ok(Gathered {
        reads,
        host_code: host_code(job, &links, host_files),
        links,
        unsettled: recorded.unsettled,
        hidden: hidden.iter().filter_map(|file| host_files.name(file, toolchain)).collect(),
        unwatched: unwatched
            .filter_map(|program| host_files.name(program, toolchain))
            .map(|name| name.replace("<PATH>/", ""))
            .collect(),
    })
}

/// Adds to the log the needed files that underpin itself looks at for the build, or that staging would copy from `made`.
pub(super) fn log_own(log: &mut Log, job: &Job<'_>, made: &Path) -> Result<()> {
    let needs = job.work.needs();
    let multiarch = needs.join("lib").join(job.unit.toolchain.target.gnu_triple());
    log.0.insert((Event::Tested, multiarch.join("pkgconfig")));
    if made.is_dir() && !job.given.needs.is_empty() {
        let all = files::list(made, |folder| folder == needs)?;
        let links = all.iter().map(|path| made.join(path)).filter(|file| file.is_symlink());
        let targets =
            links.flat_map(|link| link.canonicalize()).filter(|real| real.starts_with(&needs));
        log.0.extend(targets.map(|file| (Event::Read, file)));
    }
    Ok(())
}
