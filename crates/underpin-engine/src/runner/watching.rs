//! Sets up the watcher for one build, and turns what it has refused into errors and hints.

use std::collections::BTreeSet;
use std::path::Path;

use underpin_base::elf::library_name;
use underpin_base::{Elf, Result, Task, error, files};

use super::job::Job;
use super::shims;
use crate::builder::{Builder, INSTALL_PREFIX, Phase, Search, Work};
use crate::toolchain::Language;
use crate::watcher::{Event, Hidden, Hiding, Kind, Log, Mode, Rules, Seal, Watcher};
use crate::wrapper::Slots;

const DOWNLOAD: &str = "builds must not download: add what it wanted as a dependency, with `url` and `sha256`, \
    and list that in `needs`; or turn the feature off in `{options}`";
pub(super) const WRITE: &str = "a build writes only in its own folder: tell the project where to install, in `{options}`, \
    or patch it to use DESTDIR";

/// `allowed` are the host's libraries that the build may find. `None` hides nothing.
pub(super) fn start(
    job: &Job<'_>,
    allowed: Option<&BTreeSet<String>>,
) -> Result<(Watcher, Hiding)> {
    let (Job { unit, work, given, .. }, mut rules) = (job, Rules::default());
    let (toolchain, all_work) = (&unit.toolchain, files::folder_of(&work.root));
    rules.add(Kind::Work, &work.root, "");
    rules.add(Kind::Needs, work.needs(), "");
    rules.add(Kind::Wrapper, work.wrapper(), "");
    rules.add_tree(Kind::Passive, work.bin());
    rules.add(Kind::AsksAfterListing, "", "**cmake");
    rules.add(Kind::SamplesLibraries, "", "**/meson");
    rules.add_tree(Kind::Writable, &work.root);
    rules.add_tree(Kind::Writable, "/dev");
    // A needed library that was built for coverage counts in its own folder.
    rules.add(Kind::Writable, all_work, "/**.gcda");
    // Each JVM keeps its counters there, and reads those of the user's other ones.
    rules.add(Kind::Hidden, "", "/tmp/hsperfdata_**");
    let linkers = ["ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "mold"];
    let compilers = Language::ALL.iter().flat_map(|language| language.row().programs);
    let programs = compilers.map(|name| (Kind::Compiler, *name));
    for (kind, name) in programs.chain(linkers.map(|name| (Kind::Linker, name))) {
        for pattern in ["/**/@", "/**/@-#", "/**/*-@", "/**/*-@-#"] {
            rules.add(kind, "", &pattern.replace('@', name));
        }
    }
    // It is a static program, so only the wrapper can keep it from changing the machine.
    rules.add(Kind::Compiler, "", "/**/ldconfig");
    shims::known_by_path(toolchain).for_each(|program| rules.add(Kind::Compiler, program, ""));
    let mut hiding = Hiding::default();
    if let Some(libraries) = allowed {
        let (triple, sysroot) =
            (&toolchain.target.gnu_triple(), toolchain.setup.sysroot.as_deref());
        let allowed =
            unit.dep.policy.system_libs.iter().filter_map(|file| library_name(file)).collect();
        hiding = Hidden { libraries, allowed, triple, sysroot }.add_to(&mut rules);
        // `ar` would load all of LLVM, and the result would depend on that.
        if toolchain.pins.is_none() {
            rules.add(Kind::ForLto, "/usr", "/lib*/bfd-plugins/LLVM*");
        }
        // Projects look for a toolkit where NVIDIA's installer puts it.
        let usual = Path::new("/usr/local/cuda");
        if !usual
            .canonicalize()
            .is_ok_and(|real| unit.toolkits.values().any(|root| root.starts_with(&real)))
        {
            for pattern in ["*/**.h", "*/**.so", "*/**.a", "*/bin/nvcc"] {
                rules.add(Kind::Hidden, usual, pattern);
            }
        }
        unit.toolkits
            .values()
            .filter(|root| *root != Path::new("/usr"))
            .for_each(|root| rules.add_tree(Kind::Shown, root));
        rules.add_tree(Kind::Shown, all_work);
        for (root, _) in Search::new(work, &given.needs).sdk_roots {
            rules.add_tree(Kind::Shown, root);
        }
    }
    Ok((Watcher::install(&work.root, &rules)?, hiding))
}

/// The kernel's rules are for whole folders, so they leave more open than the hook does.
pub(super) fn seal(work: &Work, slots: &Slots) -> Option<Seal> {
    // The C library writes below /proc to name a thread.
    let folders =
        [files::folder_of(&work.root), "/dev".as_ref(), "/proc".as_ref(), "/tmp".as_ref()];
    Seal::new(
        &work.root,
        folders.into_iter().chain(slots.pools.fifos()).map(Path::to_owned).collect(),
    )
}

pub(super) fn modes(phase: Phase<'_>) -> &'static [Mode] {
    match phase {
        // Tests start servers. They and the install step run again in every build.
        Phase::Test(_) => &[Mode::Watched, Mode::Following],
        Phase::Install => &[Mode::Watched, Mode::Offline, Mode::Following],
        _ => &[Mode::Watched, Mode::Offline],
    }
}

/// Programs set their own state below /proc, Python caches its modules, and both do without that.
fn refused(log: &Log) -> impl Iterator<Item = &Path> {
    log.all(Event::Refused)
        .filter(|file| !file.starts_with("/proc") && !file.iter().any(|part| part == "__pycache__"))
}

/// What a step has tried and was not let do, with the hint for it.
pub(super) fn trespass(log: &Log) -> Option<(String, &'static str)> {
    if let Some(peer) = log.all(Event::Connected).next() {
        return Some((format!("it tried to connect to {}", peer.display()), DOWNLOAD));
    }
    let file = refused(log).next()?;
    Some((format!("it tried to write {}", file.display()), WRITE))
}

/// A program that the hook has not seen, if the error `text` is one that the seal gives.
pub(super) fn unwatched_denied(log: &Log, text: &str) -> Option<String> {
    let mut programs = log
        .unwatched()
        .filter(|file| Elf::open(file).is_ok_and(|elf| elf.is_some_and(|elf| elf.is_static())));
    text.contains("ermission denied").then(|| programs.next()).flatten().map(files::name_of)
}

/// A line with the host's files that a step has asked for in vain, but for those that `said` names.
pub(super) fn withheld(log: &Log, said: &str) -> Option<String> {
    const NAMED: usize = 6;
    let found = log.all(Event::Withheld).filter(|file| file.is_file()).map(files::name_of);
    let mut names = Vec::from_iter(BTreeSet::from_iter(found));
    names.retain(|name| !said.contains(&format!("/{name} is hidden")));
    if names.len() > NAMED {
        let more = names.split_off(NAMED).len();
        names.push(format!("and {more} more"));
    }
    (!names.is_empty()).then(|| format!("looked for, and hidden on the host: {}", names.join(", ")))
}

/// Puts the builder's keys for a project's own options in the place of `{options}`.
pub(super) fn with_options(hint: &str, builder: &Builder) -> String {
    hint.replace("{options}", &builder.options_keys().join("` or `"))
}

/// A project may ignore such a failure, and install less than it should.
fn check_destdir(log: &Log, builder: &Builder) -> Result<()> {
    match log.all(Event::Refused).find(|file| file.starts_with(INSTALL_PREFIX)) {
        Some(file) => {
            Err(error!("the project ignores DESTDIR: it tried to write {}", file.display())
                .hint(with_options(WRITE, builder)))
        }
        None => Ok(()),
    }
}

/// `log` is that of an install step that has passed.
pub(super) fn check_install(log: &Log, builder: &Builder, task: &Task<'_>) -> Result<()> {
    check_destdir(log, builder)?;
    if let Some(file) = refused(log).next() {
        let tried = error!("the build tried to write {}, and went on without it", file.display());
        task.warn(tried.hint(with_options(WRITE, builder)));
    }
    Ok(())
}

/// A project may also ignore a download that has failed.
pub(super) fn check_complete(
    log: &Log,
    work: &Work,
    builder: &Builder,
    task: &Task<'_>,
) -> Result<()> {
    let hint = with_options(DOWNLOAD, builder);
    check_destdir(log, builder)?;
    let Some(peer) = log.all(Event::Connected).next() else { return Ok(()) };
    let tried = format!("the build tried to connect to {}", peer.display());
    let is_empty = |file: &Path| file.symlink_metadata().is_ok_and(|file| file.len() == 0);
    let installed = files::list(&work.installed(), |_| false).unwrap_or_default();
    match installed.iter().find(|file| is_empty(&work.installed().join(file))) {
        Some(file) => {
            Err(error!("{tried}, and has installed an empty {}", file.display()).hint(hint))
        }
        None => {
            task.warn(error!("{tried}, and went on without it").hint(hint));
            Ok(())
        }
    }
}
