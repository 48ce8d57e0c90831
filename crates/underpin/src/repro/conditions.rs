//! What differs between the two builds, and how that is told to the user.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;
use underpin_base::{Host, Result, process};

use crate::workspace::Workspace;

pub(super) const CHECKOUT: &str = "checkout path";
pub(super) const JOBS: &str = "job count";
pub(super) const REPOSITORY: &str = "enclosing git repository";

#[derive(Debug)]
pub(super) struct Conditions {
    /// Holds all that the build writes.
    folder: PathBuf,
    pub(super) checkout: PathBuf,
    pub(super) umask: u32,
    pub(super) jobs: usize,
    cache: PathBuf,
    target: PathBuf,
    user: &'static str,
    zone: &'static str,
    locale: &'static str,
    stray_flags: &'static str,
    repository: bool,
}

impl Conditions {
    /// Both are for the user's own checkout, until they are given a copy.
    pub(super) fn pair(workspace: &Workspace<'_>, scratch: &Path) -> [Self; 2] {
        let (short, long) = (scratch.join("a"), scratch.join("b/with-a-much-longer-name"));
        let first = Self {
            checkout: workspace.cargo.root.clone(),
            umask: 0o022,
            jobs: workspace.jobs(),
            cache: short.join("cache"),
            target: short.join("target"),
            user: "first",
            // Spelled as POSIX does, which needs no zone database. They are 26 hours apart, so the date differs too.
            zone: "WEST+12",
            locale: "C",
            stray_flags: "",
            repository: false,
            folder: short,
        };
        let second = Self {
            checkout: first.checkout.clone(),
            umask: 0o077,
            jobs: match (first.jobs, workspace.settings.jobs) {
                (1, None) => 2,
                (jobs, _) => (jobs - 1).max(1),
            },
            cache: long.join("another-cache"),
            target: long.join("deeper/another-target"),
            user: "second-user",
            zone: "EAST-14",
            locale: "C.UTF-8",
            stray_flags: "-O0 -funsigned-char",
            repository: false,
            folder: long,
        };
        [first, second]
    }

    pub(super) fn place_for_copy(&self) -> PathBuf {
        self.folder.join(format!("checkout-of-{}", self.user))
    }

    pub(super) fn home(&self) -> PathBuf {
        self.folder.join(self.user)
    }

    /// With a commit and a tag, so that `git describe` has something to find.
    pub(super) fn enclose_in_repository(&mut self, host: &Host) -> Result<()> {
        let program = host.require("git", "git")?;
        fs_err::create_dir_all(&self.folder)?;
        let steps: [&[&str]; 3] = [
            &["init", "--template="],
            &["commit", "--allow-empty", "--message=enclosing"],
            &["tag", "--message=enclosing", "v99.99.99"],
        ];
        for step in steps {
            let mut git = Command::new(&program);
            git.env_clear().env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.folder);
            process::text(
                git.args(["-c", "user.name=underpin", "-c", "user.email=underpin@localhost"])
                    .args(step),
            )?;
        }
        self.repository = true;
        Ok(())
    }

    pub(super) fn variables(&self) -> Vec<(&'static str, OsString)> {
        let groups: [(&[&str], OsString); 7] = [
            (&["UNDERPIN_CACHE_DIR"], self.cache.clone().into()),
            (&["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"], self.target.clone().into()),
            (&["HOME"], self.home().into()),
            (&["USER", "LOGNAME"], self.user.into()),
            (&["TZ"], self.zone.into()),
            (&["LANG", "LC_ALL"], self.locale.into()),
            (&["CFLAGS", "CXXFLAGS", "LDFLAGS"], self.stray_flags.into()),
        ];
        let pairs = groups
            .iter()
            .flat_map(|(names, value)| names.iter().map(|name| (*name, value.clone())));
        pairs.collect()
    }

    fn described(&self) -> [(&'static str, String); 11] {
        let path = |path: &Path| path.display().to_string();
        [
            (CHECKOUT, path(&self.checkout)),
            ("cache path", path(&self.cache)),
            ("target folder and prefix", path(&self.target)),
            ("time zone", self.zone.to_owned()),
            ("locale", self.locale.to_owned()),
            ("umask", format!("{:03o}", self.umask)),
            (JOBS, self.jobs.to_string()),
            ("HOME", path(&self.home())),
            ("USER", self.user.to_owned()),
            (REPOSITORY, self.repository.to_string()),
            ("stray CFLAGS", self.stray_flags.to_owned()),
        ]
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Varied {
    what: &'static str,
    first: String,
    second: String,
}

/// A condition that had to stay the same.
#[derive(Debug, Serialize)]
pub(crate) struct NotVaried {
    pub(super) what: &'static str,
    pub(super) reason: String,
}

#[derive(Debug)]
pub(crate) struct Summary {
    pub(crate) varied: Vec<Varied>,
    pub(crate) not_varied: Vec<NotVaried>,
}

impl Summary {
    pub(super) fn new([first, second]: &[Conditions; 2], not_varied: Vec<NotVaried>) -> Self {
        let time = (("time", "earlier".to_owned()), ("time", "later".to_owned()));
        let pairs = first.described().into_iter().zip(second.described()).chain([time]);
        let unequal = pairs.filter(|(first, second)| first != second);
        let varied = unequal.map(|((what, first), (_, second))| Varied { what, first, second });
        Self { varied: varied.collect(), not_varied }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.varied.iter().map(|entry| entry.what).collect();
        write!(f, "varied: {}", names.join(", "))?;
        self.not_varied
            .iter()
            .try_for_each(|NotVaried { what, reason }| write!(f, "\nnot varied: {what}: {reason}"))
    }
}
