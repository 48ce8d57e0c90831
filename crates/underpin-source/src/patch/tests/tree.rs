//! A temporary source tree that tests fill, patch and compare.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::patch::{PatchOptions, apply};

pub(super) const STRICT: PatchOptions = PatchOptions { strip: 1, fuzz: 0 };

pub(super) struct Tree(tempfile::TempDir);

impl Tree {
    pub(super) fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for (name, content) in files {
            tree.write(name, content);
        }
        tree
    }

    pub(super) fn root(&self) -> &Path {
        self.0.path()
    }

    fn place(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.root().join(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub(super) fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs_err::write(self.place(&name), content).unwrap();
        self.chmod(name, 0o644);
    }

    pub(super) fn chmod(&self, name: impl AsRef<Path>, mode: u32) {
        fs_err::set_permissions(self.root().join(name), Permissions::from_mode(mode)).unwrap();
    }

    pub(super) fn link(&self, name: impl AsRef<Path>, target: impl AsRef<Path>) {
        fs_err::os::unix::fs::symlink(target, self.place(name)).unwrap();
    }

    pub(super) fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.root().join(name)).unwrap()
    }

    pub(super) fn mode(&self, name: &str) -> u32 {
        fs_err::metadata(self.root().join(name)).unwrap().permissions().mode() & 0o7777
    }

    /// Every entry's kind and content, outside `.git`.
    pub(super) fn snapshot(&self) -> BTreeMap<PathBuf, String> {
        let walk = walkdir::WalkDir::new(self.root()).min_depth(1).into_iter();
        walk.filter_entry(|entry| entry.file_name() != ".git")
            .map(|entry| {
                let entry = entry.unwrap();
                let metadata = fs_err::symlink_metadata(entry.path()).unwrap();
                let state = if metadata.is_dir() {
                    "folder".to_owned()
                } else if metadata.is_symlink() {
                    let target = fs_err::read_link(entry.path()).unwrap();
                    format!("link {}", target.as_os_str().as_bytes().escape_ascii())
                } else {
                    let content = fs_err::read(entry.path()).unwrap();
                    let executable = metadata.permissions().mode() & 0o100;
                    format!("file {executable:o} {}", content.escape_ascii())
                };
                (entry.relative_path().to_owned(), state)
            })
            .collect()
    }

    #[track_caller]
    pub(super) fn apply(&self, patch: impl AsRef<[u8]>) -> Vec<String> {
        match apply(self.root(), "fix.patch", patch.as_ref(), STRICT) {
            Ok(notes) => notes,
            Err(error) => panic!("{error}\n{}", String::from_utf8_lossy(patch.as_ref())),
        }
    }

    /// The message below the headline, after checking that nothing was written.
    #[track_caller]
    pub(super) fn refuse(&self, patch: impl AsRef<[u8]>) -> String {
        let before = self.snapshot();
        let error = apply(self.root(), "fix.patch", patch.as_ref(), STRICT).unwrap_err();
        assert_eq!(self.snapshot(), before);
        let text = error.to_string();
        text.strip_prefix("fix.patch does not apply\n  ").unwrap().to_owned()
    }

    /// Runs a program in the tree, free of the user's git settings.
    pub(super) fn run(&self, command: &str, input: &[u8]) -> Output {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input).unwrap();
        stdin.rewind().unwrap();
        let mut words = command.split(' ');
        Command::new(words.next().unwrap())
            .args(words)
            .current_dir(self.root())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", self.root().parent().unwrap())
            .stdin(stdin)
            .output()
            .unwrap_or_else(|error| panic!("the tests need `{command}`: {error}"))
    }

    #[track_caller]
    pub(super) fn git(&self, arguments: &str) -> Vec<u8> {
        let output =
            self.run(&format!("git -c user.name=A -c user.email=a@example.org {arguments}"), b"");
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    pub(super) fn commit(&self) {
        self.git("add -A");
        self.git("commit -q -m change");
    }
}
