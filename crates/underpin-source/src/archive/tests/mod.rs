//! Tests of unpacking, and the scratch folder that they share.

mod formats;
mod refusals;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use underpin_base::Result;

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        let output = Command::new("bash")
            .args(["-euo", "pipefail", "-c", script])
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("LC_ALL", "C.UTF-8")
            .current_dir(self.0.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    }

    /// Unpacks the file `archive` to `out`.
    fn unpack(&self) -> Result<()> {
        self.sh("rm -rf out");
        super::unpack(&self.path("archive"), &self.path("out"))
    }

    #[track_caller]
    fn refuses(&self, reason: &str) {
        let error = self.unpack().expect_err(reason).to_string();
        assert!(error.contains(reason), "wanted {reason}, got {error}");
        assert!(!self.path("out").exists());
    }

    fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.path(name)).unwrap()
    }

    fn stat(&self, name: &str) -> std::fs::Metadata {
        fs_err::symlink_metadata(self.path(name)).unwrap()
    }

    fn mode(&self, name: &str) -> u32 {
        self.stat(name).mode() & 0o7777
    }
}
