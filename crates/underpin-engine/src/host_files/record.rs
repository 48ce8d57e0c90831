//! Turns the watcher's log into the answers on which a result rests.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use underpin_base::digests::Stamp;
use underpin_base::files::RealPaths;
use underpin_base::{Sha256, files};

use super::answer::Answer;
use super::names::{HostFiles, LIBRARY, PROGRAM, is_plain};
use crate::toolchain::Toolchain;
use crate::watcher::{Event, Log};

/// Every distribution has these, in a build of its own. They do not keep pinned builds from sharing a result.
const BASE_PROGRAMS: &str = "[ arch awk basename bash cat chmod cmp comm cp cut dash date dd diff dirname \
    echo egrep env expr false fgrep file find gawk getconf grep gzip head hostname id install ln ls mawk \
    mkdir mktemp mv nproc od paste printf pwd readlink realpath rm rmdir sed seq sh sleep sort stat tail \
    tar tee test touch tr true uname uniq wc which whoami xargs";

const SYSTEM: [&str; 8] = ["/bin", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/sbin", "/usr"];

/// The answers of one build, each by its name.
#[derive(Debug, Default)]
pub struct Recorded {
    pub answers: BTreeMap<String, Answer>,
    /// The first file that changed while the build ran.
    pub unsettled: Option<PathBuf>,
}

/// With pins, what the host's distribution merely has or lacks does not count.
fn counts_with_pins(event: Event, path: &Path, is_on_path: bool) -> bool {
    let is_systems = path == Path::new("/opt") || SYSTEM.iter().any(|top| path.starts_with(top));
    if !is_on_path && !is_systems {
        return true;
    }
    let describes_system =
        ["/etc", "/usr/lib/os-release", "/usr/lib/locale", "/usr/share/locale", "/usr/share/misc"];
    let is_base = BASE_PROGRAMS.split_whitespace().any(|name| path.ends_with(name));
    event.takes_content()
        && event != Event::Loaded
        && !is_base
        && !describes_system.iter().any(|top| path.starts_with(top))
}

/// A folder in which build systems search for packages. With those hidden, its other names say nothing.
fn is_searched_for_packages(folder: &Path) -> bool {
    let name = files::name_of(folder);
    const NAMES: &str =
        "bin cmake include lib lib32 lib64 libx32 local opt pkgconfig sbin share usr";
    (name.is_empty() || NAMES.split(' ').any(|known| known == name) || name.ends_with("-linux-gnu"))
        && (folder.iter().count() <= 2 || folder.starts_with("/usr") || folder.starts_with("/lib"))
}

/// Python lists the folder of each script that it runs.
fn has_python_script(log: &Log, folder: &Path) -> bool {
    log.all(Event::Loaded).any(|program| files::name_of(program).starts_with("python"))
        && log.all(Event::Read).any(|file| file.parent() == Some(folder))
}

/// Python reads its cache of a module in the place of the source, of which it then only asks the time and size.
fn source_of(path: PathBuf, event: Event) -> PathBuf {
    let folder = files::folder_of(&path);
    let module = files::name_of(&path)
        .split('.')
        .next()
        .map(str::to_owned)
        .filter(|_| event.takes_content() && folder.ends_with("__pycache__"));
    let source = module.map(|module| folder.with_file_name(module).with_extension("py"));
    source.filter(|source| source.is_file()).unwrap_or(path)
}

impl HostFiles<'_> {
    /// Hashes the files that the record of a build with this log will have.
    pub fn hash_ahead(&self, log: &Log, toolchain: &Toolchain) {
        for (event, file) in log.0.iter().filter(|(_, file)| !file.starts_with(&self.cache.work)) {
            let counts = toolchain.pins.is_none() || counts_with_pins(*event, file, false);
            if counts && event.takes_content() && self.name(file, toolchain).is_some() {
                Answer::content(&source_of(file.clone(), *event), &self.digests);
            }
        }
    }

    /// `log` is that of a build that has run since `started`, and from which the system's packages may be `hidden`.
    pub fn record(
        &self,
        log: &Log,
        toolchain: &Toolchain,
        hidden: bool,
        started: SystemTime,
    ) -> Recorded {
        let (mut recorded, on_path) =
            (Recorded::default(), Vec::from_iter(self.host.search_path()));
        // Programs walk the way to a file that they use, and it differs from machine to machine.
        let found = log
            .0
            .iter()
            .filter(|(event, path)| *event != Event::Missed && !path.starts_with(&self.cache.work))
            .filter_map(|(_, path)| path.parent());
        let own = on_path.iter().chain([&self.cache.work]).map(PathBuf::as_path);
        let own_ways: HashSet<&Path> = own.flat_map(Path::ancestors).collect();
        let ways: HashSet<&Path> =
            found.flat_map(Path::ancestors).chain(own_ways.clone()).collect();
        // A link such as `current` tells a version.
        let is_telling = |link: &Path| {
            link.is_symlink()
                && !own_ways.contains(link)
                && !SYSTEM.iter().any(|top| link.starts_with(top))
        };
        for name in log.all(Event::Sought).filter_map(Path::to_str) {
            if toolchain.pins.is_none() && !name.contains(|c: char| c.is_control() || c == '/') {
                let answer = self
                    .libraries
                    .find(name)
                    .map_or(Answer::Absent, |file| Answer::presence(&file));
                recorded.add(format!("{LIBRARY}{name}"), answer);
            }
        }
        // It lists the parents of the folders on PATH, such as the user's home, to guess whether CMake is worth asking.
        let runs_meson = log.all(Event::Entered).any(|program| program.ends_with("meson"));
        let is_run =
            |program: &Path| log.has(Event::Started, program) || log.has(Event::Entered, program);
        let mut real = RealPaths::default();
        for (event, logged) in &log.0 {
            let Some(path) = self.outside(logged, toolchain, &mut real) else { continue };
            let path = source_of(path, *event);
            let folder = files::folder_of(&path);
            let is_on_path = on_path.iter().any(|known| known == folder);
            if toolchain.pins.is_some() && !counts_with_pins(*event, &path, is_on_path) {
                continue;
            }
            let answer = match event {
                // A search for a program has this answer as a whole, whichever folders it has tried.
                Event::Missed if is_on_path => {
                    let name = files::name_of(&path);
                    let first = self.on_path(&name);
                    let answer = first.as_deref().map_or(Answer::Absent, Answer::presence);
                    recorded.add(format!("{PROGRAM}{name}"), answer);
                    // The folder counts if the build has looked beyond the first, or has wanted only its place.
                    let place = |file: &Path| {
                        on_path.iter().position(|known| Some(&**known) == file.parent())
                    };
                    if first.is_none_or(|first| is_run(&first) && place(&path) <= place(&first)) {
                        continue;
                    }
                    Answer::Absent
                }
                // Tools look for their settings in each folder above the build, and Python for its caches.
                Event::Missed
                    if self.cache.work.starts_with(folder)
                        && files::name_of(&path).starts_with('.') =>
                {
                    continue;
                }
                Event::Missed if path.iter().any(|part| part == "__pycache__") => continue,
                Event::Missed => Answer::Absent,
                Event::Listed if hidden && is_searched_for_packages(&path) => continue,
                Event::Listed
                    if runs_meson
                        && ["bin", "sbin"]
                            .iter()
                            .any(|name| on_path.contains(&path.join(name))) =>
                {
                    continue;
                }
                Event::Listed if on_path.contains(&path) && has_python_script(log, &path) => {
                    continue;
                }
                Event::Listed if path == self.cache.work => continue,
                Event::Listed => Answer::names(&path),
                Event::LinkRead if is_telling(&path) => Answer::link(&path),
                _ if ways.contains(path.as_path()) => continue,
                Event::Tested => Answer::presence(&path),
                Event::LinkRead => Answer::link(&path),
                Event::Started => {
                    Answer::content(&path, &self.digests).and(Answer::presence(&path))
                }
                _ if event.takes_content() => Answer::content(&path, &self.digests),
                _ => continue,
            };
            let mut name = self.name_of(&path, toolchain);
            let file = files::name_of(&path);
            if *event == Event::Loaded && self.libraries.find(&file).as_ref() == Some(&path) {
                name = format!("{LIBRARY}{file}");
            }
            let is_settled = match answer {
                Answer::Content(_) | Answer::Runnable(_) | Answer::Names(_) => {
                    !self.has_changed(logged, started) && !self.has_changed(&path, started)
                }
                _ => path.exists() == (*event != Event::Missed),
            };
            if is_settled {
                if *event == Event::Tested
                    && name.starts_with(PROGRAM)
                    && !is_run(&path)
                    && is_plain(&path)
                {
                    recorded.add(path.display().to_string(), answer);
                }
                recorded.add(name, answer);
            } else {
                // No content has this hash, so the result is never taken for current.
                recorded.answers.insert(name, Answer::Content(Sha256::of(answer.to_string())));
                recorded.unsettled.get_or_insert(path);
            }
        }
        recorded
    }

    /// Whether the file, or a link on the way to it, is newer than `started`.
    fn has_changed(&self, path: &Path, started: SystemTime) -> bool {
        let is_new = |file: std::fs::Metadata| Stamp::from(&file).is_after(started);
        let mut links = path
            .ancestors()
            .filter(|above| !above.starts_with(&self.cache.work))
            .flat_map(Path::symlink_metadata)
            .filter(std::fs::Metadata::is_symlink);
        path.metadata().is_ok_and(is_new) || links.any(is_new)
    }
}

impl Recorded {
    pub fn add(&mut self, name: String, answer: Answer) {
        let known = self.answers.entry(name).or_insert(answer);
        *known = known.and(answer);
    }
}
