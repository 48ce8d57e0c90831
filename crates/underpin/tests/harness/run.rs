//! Runs commands and checks what they said.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{Project, snapshot, triple};

/// Runs a judge or a maker of test input, which must succeed, and returns its output.
#[track_caller]
pub fn tool(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| {
        panic!("{command:?}: {error}; CONTRIBUTING.md says what the tests need")
    });
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?} failed:\n{text}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    text
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A finished command. In `stderr`, the project's folders read `[ROOT]`, `[CACHE]` and `[TOP]`.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub(super) fn new(command: &mut Command, project: &Project) -> Self {
        let output = command.output().unwrap();
        let mut stderr = String::from_utf8_lossy(&output.stderr).replace(&triple(), "[TRIPLE]");
        for (folder, name) in
            [(&project.root, "[ROOT]"), (&project.cache, "[CACHE]"), (&project.top, "[TOP]")]
        {
            stderr = stderr.replace(folder.to_str().unwrap(), name);
        }
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.exits(1)
    }

    /// For progress notes and warnings. An error is compared whole, with [`Self::error`].
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stderr.contains(text) && !self.stdout.contains(text),
            "`{text}` in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no `{text}` in:\n{}", self.stdout);
        self
    }

    /// Compares the whole error, from `error:` on, with a snapshot: see [`snapshot::matches`].
    #[track_caller]
    pub fn error(self, expected: &str) -> Self {
        let expected = snapshot::unindented(expected);
        let actual = &self.stderr[self.stderr.find("error:").unwrap_or(0)..];
        assert!(snapshot::matches(&expected, actual), "expected:\n{expected}\nactual:\n{actual}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.stdout))
    }

    /// The status and reason of the last dependency in the JSON.
    pub fn last_dep(&self) -> (String, String) {
        let json = self.json();
        let dep = json["deps"].as_array().unwrap().last().unwrap();
        (dep["status"].as_str().unwrap().to_owned(), dep["reason"].as_str().unwrap().to_owned())
    }
}

/// A command in the background, which is killed when this is dropped.
pub struct Running {
    pub child: Child,
    log: PathBuf,
}

impl Running {
    pub fn start(command: &mut Command, project: &Project) -> Self {
        let (file, log) = tempfile::NamedTempFile::new_in(&project.top).unwrap().keep().unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self {
            child: child.unwrap_or_else(|error| {
                panic!("{command:?}: {error}; CONTRIBUTING.md says what the tests need")
            }),
            log,
        }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn succeeds(mut self) -> String {
        assert!(self.child.wait().unwrap().success(), "{}", self.output());
        self.output()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
