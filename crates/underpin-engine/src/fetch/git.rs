//! Git sources. Each commit, a submodule's too, is kept as one pack file of its
//! objects. Git recomputes every object id when it reads a pack, so a pack from
//! a cache or a mirror is checked by the commit id alone.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use underpin_base::{Error, Result, Sha256, Task, bail, error, files, process};
use underpin_source::{Folder, Place, http};

use super::file::{Attempts, Fetcher, Miss};

const MAX_NESTING: usize = 16;
const BAD_PACK: &str = "it is damaged, or holds another commit";

#[derive(Debug, Clone)]
pub struct Commit {
    /// Anything that git can fetch from; a path is absolute.
    pub url: String,
    /// That of the commit, or of an annotated tag that leads to it.
    pub id: String,
}

impl Commit {
    pub fn new(base: &Path, url: &str, id: &str) -> Result<Self> {
        let id = id.trim().to_ascii_lowercase();
        if ![40, 64].contains(&id.len()) || !id.chars().all(|c| c.is_ascii_hexdigit()) {
            return Err(error!(
                "`rev` must be a full commit id, not `{id}`: branches and tags can move"
            )
            .hint("`git ls-remote URL NAME` prints the id"));
        }
        let is_path = url.split('/').next().is_none_or(|first| !first.contains(':'));
        let url = if is_path {
            files::resolve(&base.join(url))?.display().to_string()
        } else {
            url.to_owned()
        };
        Ok(Self { url, id })
    }

    fn is_local(&self) -> bool {
        self.url.starts_with('/') || self.url.starts_with("file://")
    }

    fn pack_name(&self) -> String {
        format!("git-{}.pack", self.id)
    }

    fn submodule(&self, url: &str, id: &str) -> Result<Self> {
        let (mut base, mut rest) = (self.url.trim_end_matches('/').to_owned(), url);
        if !url.starts_with("./") && !url.starts_with("../") {
            let commit = Self::new(Path::new("/"), url, id)?;
            if commit.is_local() && !self.is_local() {
                bail!("a remote repository has a submodule on this machine: {url}");
            }
            return Ok(commit);
        }
        base.push('/');
        while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
            if step == ".." {
                let parent = base.trim_end_matches('/').rfind(['/', ':']);
                base.truncate(parent.map_or(0, |end| end + 1));
            }
            rest = after;
        }
        Ok(Self { url: base + rest, id: id.to_owned() })
    }
}

/// A commit and its submodules, checked out in a temporary folder.
#[derive(Debug)]
pub struct Checkout {
    _scratch: tempfile::TempDir,
    pub(super) folder: Folder,
    /// The files that a mirror needs.
    pub packs: Vec<PathBuf>,
}

impl Fetcher<'_> {
    pub fn checkout(&self, commit: &Commit, task: &Task<'_>) -> Result<Checkout> {
        let scratch = self.cache.scratch()?;
        let tree = scratch.path().join("tree");
        let mut packs = Vec::new();
        let mut pending = vec![(commit.clone(), tree.clone(), 0)];
        while let Some((commit, folder, depth)) = pending.pop() {
            if depth > MAX_NESTING {
                bail!("submodules are nested more than {MAX_NESTING} deep");
            }
            let repository = Repository {
                fetcher: self,
                git: self.host.require("git", "git")?,
                folder: scratch.path().join(format!("{}.git", packs.len())),
                commit: &commit,
            };
            let pack = repository.obtain(task)?;
            self.cache.note_use(&pack);
            self.remote.push_pack(&pack, &commit.pack_name(), task);
            packs.push(pack);
            fs_err::create_dir_all(&folder)?;
            let mut git = repository.isolated();
            git.arg("--work-tree").arg(&folder).args(["read-tree", "--reset", "-u", &commit.id]);
            process::text(&mut git)?;
            for (path, submodule) in repository.submodules()? {
                pending.push((submodule, folder.join(path), depth + 1));
            }
        }
        Ok(Checkout { folder: Folder::closed(&tree)?, _scratch: scratch, packs })
    }
}

/// A temporary bare repository for one commit.
struct Repository<'a> {
    fetcher: &'a Fetcher<'a>,
    git: PathBuf,
    folder: PathBuf,
    commit: &'a Commit,
}

impl Repository<'_> {
    /// Git without the user's settings, which could change line endings or run filters.
    fn isolated(&self) -> Command {
        let mut command = Command::new(&self.git);
        command
            .env_clear()
            .env("GIT_DIR", &self.folder)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1");
        command.envs(self.fetcher.host.variable("PATH").map(|path| ("PATH", path)));
        command
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        process::text(self.isolated().args(arguments))
    }

    /// Git with the user's settings, which hold credentials, proxies and URL rewrites.
    fn networked(&self) -> Command {
        let mut command = Command::new(&self.git);
        // A hook that runs us passes down the repository that it belongs to.
        for name in [
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_OBJECT_DIRECTORY",
            "GIT_COMMON_DIR",
            "GIT_NAMESPACE",
        ] {
            command.env_remove(name);
        }
        command.env("GIT_DIR", &self.folder).env("GIT_TERMINAL_PROMPT", "0");
        if self.fetcher.offline {
            command.env("GIT_ALLOW_PROTOCOL", "file");
        }
        let settings = [
            "http.lowSpeedLimit=1024",
            "http.lowSpeedTime=60",
            "gc.auto=0",
            "maintenance.auto=false",
        ];
        command.args(settings.into_iter().flat_map(|setting| ["-c", setting]));
        command
    }

    fn reset(&self) -> Result<()> {
        files::remove(&self.folder)?;
        let format = if self.commit.id.len() == 64 { "sha256" } else { "sha1" };
        self.ask(&["init", "--bare", "--template=", "--object-format", format])?;
        Ok(())
    }

    /// The ids of the tags that lead to the commit, of the commit and of all in its tree. Fails when one is missing.
    fn objects(&self) -> Result<String> {
        let (mut id, mut tags) = (self.commit.id.clone(), String::new());
        loop {
            match self.ask(&["cat-file", "-t", &id])?.as_str() {
                "commit" => break,
                "tag" => tags += &format!("{id}\n"),
                kind => bail!("{id} is a {kind}, not a commit"),
            }
            // A tag begins with `object ID`.
            let tag = self.ask(&["cat-file", "tag", &id])?;
            id = tag.split_whitespace().nth(1).unwrap_or_default().to_owned();
        }
        let tree = format!("{id}^{{tree}}");
        let listed = self.ask(&["rev-list", "--objects", "--no-object-names", &tree])?;
        Ok(format!("{tags}{id}\n{listed}\n"))
    }

    fn import(&self, pack: &Path) -> Result<(), Miss> {
        let file = std::fs::File::open(pack).map_err(|_| Miss::absent("no such file"))?;
        let imported = self.reset().and_then(|()| {
            process::output(self.isolated().args(["index-pack", "--stdin"]), Stdio::from(file))?;
            self.objects()
        });
        imported.map(drop).map_err(|_| Miss::BadCopy(BAD_PACK.to_owned()))
    }

    /// Fills the repository, and returns the pack file that holds the commit.
    fn obtain(&self, task: &Task<'_>) -> Result<PathBuf> {
        let Self { fetcher, commit, .. } = self;
        let name = commit.pack_name();
        let cached = fetcher.cache.downloads().join(&name);
        let _lock =
            fetcher.cache.lock(&name, &format!("commit {}", commit.id), fetcher.reporter)?;
        let mut attempts = Attempts::default();
        let mut places = vec![Place::Local(cached.clone())];
        places.extend(fetcher.mirrors.iter().map(|mirror| mirror.join(&name)));
        let mut found = places.iter().find_map(|place| {
            let pack = match place {
                Place::Local(path) => Ok(path),
                Place::Remote(url) => {
                    _ = files::remove(&cached);
                    fetcher.download(url, Sha256::of(&name), None, &cached, task).map(|_| &cached)
                }
            };
            attempts.note(place, pack.and_then(|pack| self.import(pack).map(|()| pack.clone())))
        });
        // A repository on this machine is nearer than the remote cache.
        let check = || self.import(&cached).map_err(|_| Error::new(BAD_PACK));
        let download = || fetcher.remote.download_pack(&name, &cached, check, fetcher.cache, task);
        let upstream = |attempts: &mut Attempts| {
            attempts.note(http::redact(&commit.url), self.fetch(&cached, task))
        };
        if found.is_none() {
            found = (commit.is_local().then(|| upstream(&mut attempts)).flatten())
                .or_else(|| fetcher.in_remote_cache(&name, download, &mut attempts, task))
                .or_else(|| (!commit.is_local()).then(|| upstream(&mut attempts)).flatten())
                .map(|()| cached.clone());
        }
        found.inspect(|_| attempts.warn(fetcher.reporter)).ok_or_else(|| {
            let action = format!(
                "run `{} fetch --to DIR` where it can be reached, and put {name}",
                fetcher.host.command
            );
            attempts
                .explain(error!("cannot get commit {}", commit.id))
                .hint(fetcher.mirror_hint(&action))
        })
    }

    /// Fills the repository from upstream, and leaves the pack at `to`.
    fn fetch(&self, to: &Path, task: &Task<'_>) -> Result<(), Miss> {
        let Commit { url, id } = self.commit;
        if self.fetcher.offline && !self.commit.is_local() {
            return Err(Miss::offline());
        }
        task.step(&format!("fetch {}", http::redact(url)));
        let fetch = |arguments: &[&str]| {
            process::text(self.networked().args(["fetch", "--quiet", "--no-tags"]).args(arguments))
        };
        let packed = || -> Result<()> {
            self.reset()?;
            // Not every server hands out a commit by its id.
            if fetch(&["--depth=1", "--", url, id]).is_err() {
                fetch(&["--", url, "+refs/*:refs/fetched/*"])?;
                if self.ask(&["cat-file", "-e", id]).is_err() {
                    bail!("the repository has no such commit");
                }
            }
            let list = self.folder.join("objects.txt");
            fs_err::write(&list, self.objects()?)?;
            let mut pack = self.isolated();
            pack.args(["pack-objects", "--quiet"]).arg(self.folder.join("commit"));
            let name =
                process::output(&mut pack, Stdio::from(fs_err::File::open(list)?.into_file()))?;
            let pack =
                self.folder.join(format!("commit-{}.pack", String::from_utf8_lossy(&name).trim()));
            files::create_parent(to)?;
            Ok(fs_err::rename(pack, to)?)
        };
        packed().map_err(|error| Miss::Absent(http::redact_within(&error.to_string())))
    }

    fn submodules(&self) -> Result<Vec<(PathBuf, Commit)>> {
        let id = &self.commit.id;
        let entries = self.ask(&["ls-tree", "-r", "-z", id])?;
        let links = entries
            .split('\0')
            .filter_map(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
        let mut found = Vec::new();
        let mut settings = None;
        for (pinned, path) in links {
            let settings = settings.get_or_insert_with(|| {
                let blob = format!("{id}:.gitmodules");
                self.ask(&["config", "--blob", &blob, "--list", "-z"]).unwrap_or_default()
            });
            let pairs = || settings.split('\0').filter_map(|pair| pair.split_once('\n'));
            let section = pairs()
                .find_map(|(key, value)| key.strip_suffix(".path").filter(|_| value == path));
            let setting = |name: &str| {
                pairs().find(|(key, _)| {
                    section.is_some_and(|section| *key == format!("{section}.{name}"))
                })
            };
            match (setting("url"), setting("update")) {
                (_, Some((_, "none"))) => {}
                (Some((_, url)), _) => {
                    found.push((PathBuf::from(path), self.commit.submodule(url, pinned)?))
                }
                (None, _) => {
                    bail!("the submodule {path} has no URL in .gitmodules");
                }
            }
        }
        Ok(found)
    }
}
