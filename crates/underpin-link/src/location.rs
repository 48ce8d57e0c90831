//! Finds the prefix from the variables that Cargo gives every build script.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use crate::cargo::{self, fail, variable};

pub(crate) const LINK_FILES: &str = ".underpin/link";

#[derive(Debug)]
pub(crate) struct Location {
    pub(crate) prefix: PathBuf,
    pub(crate) package: PathBuf,
    pub(crate) out: PathBuf,
    /// Whether `UNDERPIN_PREFIX` has named the prefix.
    pub(crate) is_named: bool,
    /// False only for a build of the documentation, which goes on without the prefix.
    pub(crate) exists: bool,
    /// The folder in which Cargo works, such as `target/debug`.
    pub(crate) profile: PathBuf,
    /// Where the finished binaries go, if `build.build-dir` may have parted the two.
    pub(crate) final_profile: Option<PathBuf>,
}

fn deps_command() -> String {
    match variable("TARGET").filter(|triple| variable("HOST").is_some_and(|host| host != *triple)) {
        Some(triple) => format!("cargo xtask deps --target {}", triple.display()),
        None => "cargo xtask deps".to_owned(),
    }
}

impl Location {
    pub(crate) fn get() -> &'static Self {
        static LOCATION: OnceLock<Location> = OnceLock::new();
        LOCATION.get_or_init(Self::find)
    }

    fn find() -> Self {
        let (Some(out), Some(package), Some(triple)) =
            (variable("OUT_DIR"), variable("CARGO_MANIFEST_DIR"), variable("TARGET"))
        else {
            fail("underpin-link works only in a build script");
        };
        let build = out.ancestors().skip(2).find(|folder| folder.ends_with("build"));
        let profile = build.and_then(Path::parent).unwrap_or(&out).to_owned();
        let mut above = profile.ancestors().skip(1);
        let target_dir = above.find(|folder| !folder.ends_with(&triple)).unwrap_or(&profile);

        println!("cargo::rerun-if-env-changed=UNDERPIN_PREFIX");
        let named = variable("UNDERPIN_PREFIX");
        let below = |folder: &Path| folder.join("third_party").join(&triple);
        let (own, is_prefix) =
            (below(target_dir), |prefix: &PathBuf| prefix.join(LINK_FILES).is_dir());
        let configured = if is_prefix(&own) { None } else { cargo::target_folder() };
        // An editor or a coverage tool may use a target folder of its own, where nobody runs `deps`.
        let workspaces = package.ancestors().map(|folder| folder.join("target"));
        let others =
            variable("CARGO_TARGET_DIR").into_iter().chain(configured.clone()).chain(workspaces);
        let candidates: Vec<PathBuf> = match named.clone() {
            Some(prefix) => vec![prefix],
            None => [own.clone()].into_iter().chain(others.map(|folder| below(&folder))).collect(),
        };
        let found = candidates.iter().find(|prefix| is_prefix(prefix));
        let Some(prefix) = found.or_else(|| cargo::is_for_docs().then_some(&own)) else {
            let expected = named.or(configured.map(|folder| below(&folder))).unwrap_or(own);
            fail(&format!(
                "the native libraries are not built yet: run `{}` (looked in {})",
                deps_command(),
                expected.display()
            ));
        };
        if named.is_none() && *prefix != own {
            watch_for(&own);
        }
        let real = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let final_profile = configured
            .zip(profile.strip_prefix(target_dir).ok())
            .map(|(folder, inner)| real(&folder).join(inner));
        Self {
            prefix: real(prefix),
            is_named: named.is_some(),
            exists: found.is_some(),
            profile: real(&profile),
            final_profile,
            package,
            out,
        }
    }

    pub(crate) fn deps_command(&self) -> String {
        match self.is_named {
            true => format!("{} --prefix {}", deps_command(), self.prefix.display()),
            false => deps_command(),
        }
    }

    /// A real folder with these files of `lib`. A nextest archive takes the search folders, but follows no link.
    pub(crate) fn packed_folder<'a>(
        &self,
        dependency: &str,
        names: impl Iterator<Item = &'a str>,
    ) -> PathBuf {
        let folder = self.out.join(format!("underpin-packed-{dependency}"));
        _ = fs::remove_dir_all(&folder);
        let pack = |name: &str| {
            let (from, to) = (self.prefix.join("lib").join(name), folder.join(name));
            match fs::read_link(&from) {
                _ if to.symlink_metadata().is_ok() => Ok(()),
                Ok(target) if target.components().count() == 1 => {
                    std::os::unix::fs::symlink(target, to)
                }
                _ => fs::hard_link(fs::canonicalize(&from)?, &to)
                    .or_else(|_| fs::copy(from, to).map(drop)),
            }
        };
        if let Err(error) =
            fs::create_dir(&folder).and_then(|()| names.into_iter().try_for_each(pack))
        {
            fail(&format!(
                "cannot copy the libraries of {dependency}: {error}: run `{}`",
                self.deps_command()
            ));
        }
        folder
    }

    /// A link to a folder of the prefix. Cargo puts a search folder on the loader's
    /// path only when it lies below the profile's folder, and doctests depend on that.
    pub(crate) fn search_folder(&self, folder: &str) -> PathBuf {
        // Cargo sorts that path, and the vendored libraries must come before an SDK's.
        let name = if folder == "lib" {
            folder.to_owned()
        } else {
            format!("sdk{}", folder.replace('/', "-"))
        };
        let link = self.out.join(format!("underpin-{name}"));
        _ = fs::remove_file(&link);
        if let Err(error) = std::os::unix::fs::symlink(self.prefix.join(folder), &link) {
            fail(&format!("cannot make the link {}: {error}", link.display()));
        }
        link
    }
}

/// Has the build script rerun once a prefix appears at `place`. Cargo takes a
/// missing path, or a new one, as changed already; so this is an empty folder with an old time.
fn watch_for(place: &Path) {
    let prepare = || -> io::Result<()> {
        fs::create_dir_all(place)?;
        File::open(place)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))
    };
    if let Err(error) = prepare() {
        fail(&format!("cannot make {}: {error}", place.display()));
    }
    cargo::watch(place);
}
