//! The folder that one dependency is built in.

use std::path::{Path, PathBuf};

use underpin_base::{Result, files};

/// Every project is configured for this prefix, so the real one is never
/// compiled in. It is short, unlike any other text, and only root could create it.
pub const INSTALL_PREFIX: &str = "/_underpin";

/// What `{deps.NAME.root}` expands to until a build folder exists. Keys hold
/// this text, so they hold no path.
pub const NEEDS_ROOT: &str = "<needs>";

/// The folder of the needs as the programs of a build can name it on any machine. The hook keeps it open for them.
pub(super) const NEEDS_ALIAS: &str = "/proc/self/fd/197";

/// What staging makes of that in a file, where it must lead nowhere. It has the same length.
pub(super) const FORMER_NEEDS: &str = "/_underpin/_needs";

#[derive(Debug)]
pub struct Work {
    pub root: PathBuf,
}

impl Work {
    /// Puts the real folder where the manifest had `{deps.NAME.root}`.
    pub fn fill(&self, text: &str) -> String {
        if text.starts_with("-D") {
            return self.fill_fixed(text);
        }
        text.replace(NEEDS_ROOT, &self.needs().to_string_lossy())
    }

    /// The same for text that a project may compile in. Only a program of the build can follow this path.
    pub fn fill_fixed(&self, text: &str) -> String {
        text.replace(NEEDS_ROOT, NEEDS_ALIAS)
    }

    /// The work folder by a path of that kind.
    pub fn alias(&self) -> String {
        Path::new(NEEDS_ALIAS)
            .join(files::relative(&self.needs(), &self.root))
            .display()
            .to_string()
    }

    /// The same for a variable. The loader reads its own before the hook has run.
    pub fn fill_variable(&self, name: &str, value: &str) -> String {
        if name.starts_with("LD_") || name.ends_with("PATH") {
            self.fill(value)
        } else {
            self.fill_fixed(value)
        }
    }

    /// Empties the folder but for `keep`.
    pub fn clear(&self, keep: &Path) -> Result<()> {
        for entry in fs_err::read_dir(&self.root)? {
            let path = entry?.path();
            if path != keep {
                // A killed run's compilers may take a moment to stop writing.
                files::remove(&path).or_else(|_| {
                    std::thread::sleep(std::time::Duration::from_millis(500));
                    files::remove(&path)
                })?;
            }
        }
        Ok(())
    }

    pub fn source(&self) -> PathBuf {
        self.root.join("src")
    }

    pub fn build(&self) -> PathBuf {
        self.root.join("build")
    }

    /// The merged trees of all that the dependency needs. It lies in the build
    /// folder because CMake then refers to it by `$ORIGIN`, in every link.
    pub fn needs(&self) -> PathBuf {
        self.build().join("_needs")
    }

    /// Copies of the system's .pc files that the build may use.
    pub fn system_packages(&self) -> PathBuf {
        self.needs().join(".system-pkgconfig")
    }

    /// Headers that underpin writes for the build.
    pub fn generated(&self) -> PathBuf {
        self.root.join("generated")
    }

    /// A link to this program, so that a build's commands stay the same wherever that is installed.
    pub fn wrapper(&self) -> PathBuf {
        self.bin().join("underpin-launcher")
    }

    /// The first folder on a build's `PATH`, with the compiler wrapper under all its names.
    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    /// The merged trees of the dependency's `tools`.
    pub fn tools(&self) -> PathBuf {
        self.root.join("tools")
    }

    /// The install prefix below [`Self::destdir`].
    pub fn installed(&self) -> PathBuf {
        self.destdir().join(INSTALL_PREFIX.trim_start_matches('/'))
    }

    pub fn state_file(&self) -> PathBuf {
        self.root.join("state.json")
    }

    /// Makes the next build start clean.
    pub fn forget_state(&self) -> Result<()> {
        Ok(files::remove(&self.state_file())?)
    }

    /// Removes what earlier runs of instrumented code have counted.
    pub fn reset_counters(&self) -> Result<()> {
        let listing = files::list(&self.root, |_| false)?;
        let mut counters = listing.iter().filter(|path| path.extension() == Some("gcda".as_ref()));
        Ok(counters.try_for_each(|path| files::remove(&self.root.join(path)))?)
    }

    pub fn destdir(&self) -> PathBuf {
        self.root.join("destdir")
    }
}
