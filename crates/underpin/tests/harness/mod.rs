//! Builds small projects on disk and runs the real binary on them.

#![allow(dead_code, unused_imports, reason = "each suite uses a part")]

mod library;
mod run;
mod server;
mod snapshot;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub use self::library::Library;
pub use self::run::{Run, Running, tool, wait_until};
pub use self::server::{Reply, Request, Server};

pub const UNDERPIN: &str = env!("CARGO_BIN_EXE_underpin");

/// This repository's root.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The `bin` folder of something that `ci/setup` installs.
pub fn installed(name: &str) -> PathBuf {
    let folder = repository().join("target/tools").join(name).join("bin");
    assert!(folder.is_dir(), "{} is missing: run ci/setup", folder.display());
    folder
}

pub fn triple() -> String {
    format!("{}-unknown-linux-gnu", env::consts::ARCH)
}

pub fn sha256(path: &Path) -> String {
    tool(Command::new("sha256sum").arg(path))[..64].to_owned()
}

pub fn readelf(flags: &str, path: &Path) -> String {
    tool(Command::new("readelf").args(["-W", flags]).arg(path))
}

/// Each file below `root` with its mode and hash, and each link with its target.
pub fn fingerprint(root: &Path) -> String {
    let script = "find . -mindepth 1 -printf '%M %p %l\\n' | sort; find . -type f -exec sha256sum {} + | sort";
    tool(Command::new("sh").args(["-c", script]).current_dir(root))
}

/// A checkout with a cache and a home of its own, in a temporary folder.
pub struct Project {
    _temporary: tempfile::TempDir,
    /// Holds the other folders, and anything that must lie outside the checkout.
    pub top: PathBuf,
    pub root: PathBuf,
    pub cache: PathBuf,
}

impl Project {
    pub fn new() -> Self {
        Self::named("checkout", "cache")
    }

    pub fn named(checkout: &str, cache: &str) -> Self {
        let temporary = tempfile::Builder::new().prefix("underpin-test-").tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        for folder in [checkout, "home", "tmp"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        Self { root: top.join(checkout), cache: top.join(cache), top, _temporary: temporary }
    }

    /// A project whose manifest has the library `demo`, followed by `extra`.
    pub fn demo(extra: &str) -> Self {
        Self::with(&Library::new("demo"), extra)
    }

    pub fn with(library: &Library, extra: &str) -> Self {
        let project = Self::new();
        project.manifest(&(library.pinned(&project) + extra));
        project
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let (path, source) = (self.path(path), self.top.join("script"));
        fs::write(&source, format!("#!/bin/sh\n{body}\n")).unwrap();
        // Not written by this process: a child forked meanwhile would hold it open, and it could not be run.
        tool(Command::new("install").arg("-D").arg(source).arg(&path));
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn manifest(&self, text: &str) -> &Self {
        self.write("third_party.toml", text)
    }

    pub fn append(&self, text: &str) -> &Self {
        self.manifest(&(self.read("third_party.toml") + text))
    }

    pub fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "no `{old}` in:\n{text}");
        self.write(path, text.replace(old, new))
    }

    pub fn prefix(&self) -> PathBuf {
        self.path("target/third_party").join(triple())
    }

    /// Any program, in the checkout, with an environment that has only Rust and the suite's search path.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let cargo = Path::new(env!("CARGO"));
        let cargo_home = env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .unwrap_or_else(|| env::home_dir().unwrap().join(".cargo"));
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear();
        command.env(
            "PATH",
            format!(
                "{}:{}:{}/bin",
                cargo.parent().unwrap().display(),
                crate::search_path(),
                cargo_home.display()
            ),
        );
        command.env("HOME", self.top.join("home")).env("TMPDIR", self.top.join("tmp"));
        command.env("CARGO_HOME", cargo_home).env("CARGO_NET_OFFLINE", "true");
        command.env("UNDERPIN_CACHE_DIR", &self.cache);
        command
    }

    /// underpin, with the arguments split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(UNDERPIN);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.finish(&mut self.command(arguments))
    }

    pub fn cargo(&self, arguments: &str) -> Run {
        self.finish(self.program("cargo").args(arguments.split_whitespace()))
    }

    pub fn finish(&self, command: &mut Command) -> Run {
        Run::new(command, self)
    }

    /// Runs `deps`, and returns the last dependency's status and reason.
    pub fn deps(&self, flags: &str) -> (String, String) {
        self.run(&format!("deps --json {flags}")).ok().last_dep()
    }

    /// Compiles a C program against the prefix, runs it, and returns what it prints for `expression`.
    pub fn evaluate(&self, library: &str, expression: &str) -> String {
        let (source, program) = (self.top.join("main.c"), self.top.join("main"));
        let code = format!(
            "#include <stdio.h>\n#include <{library}/{library}.h>\nint main(void) {{ printf(\"%d\", {expression}); }}\n"
        );
        fs::write(&source, code).unwrap();
        let prefix = self.prefix().display().to_string();
        let flags = [
            format!("-I{prefix}/include"),
            format!("-L{prefix}/lib"),
            format!("-l{library}"),
            format!("-Wl,-rpath,{prefix}/lib"),
        ];
        tool(Command::new("cc").arg(source).arg("-o").arg(&program).args(flags));
        tool(Command::new(program).env_clear())
    }

    /// The folders of the store's entries.
    pub fn store(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.cache.join("v1/store")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// A Cargo workspace: `demo-sys` links the library `demo`, and `app` prints its value and the file it came from.
    pub fn with_crates(&self) -> &Self {
        let link = format!(
            "[build-dependencies]\nunderpin-link = {{ path = {:?} }}\n",
            repository().join("crates/underpin-link")
        );
        let package = |name: &str| {
            format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{link}")
        };
        self.write(
            "Cargo.toml",
            "[workspace]\nresolver = \"3\"\nmembers = [\"app\", \"demo-sys\"]\n",
        );
        self.write("demo-sys/Cargo.toml", package("demo-sys"));
        self.write("demo-sys/build.rs", "fn main() { underpin_link::link(\"demo\"); }\n");
        self.write(
            "demo-sys/src/lib.rs",
            "//! ```\n//! assert_eq!(demo_sys::demo_value(), 1);\n//! ```\n\
             unsafe extern \"C\" { pub safe fn demo_value() -> i32; }\n\
             #[test] fn calls() { assert_eq!(demo_value(), 1); }\n",
        );
        self.write(
            "app/Cargo.toml",
            package("app")
                + "[dependencies]\ndemo-sys = { path = \"../demo-sys\" }\n[features]\nloud = []\n",
        );
        self.write("app/build.rs", "fn main() { underpin_link::rpath(); }\n");
        self.write(
            "app/src/main.rs",
            r#"fn main() {
                let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
                let file = maps.lines().find(|line| line.contains("libdemo.so")).map_or("static", |line| &line[line.find('/').unwrap()..]);
                println!("{}{} {file}", demo_sys::demo_value(), if cfg!(feature = "loud") { "!" } else { "" });
            }"#,
        );
        self.append("\n[platform.train]\ndeps = [\"demo\"]\ncrates = [\"app\"]\nfeatures = [\"app/loud\"]\n")
            .append("[platform.inference]\ndeps = [\"demo\"]\ncrates = [\"app\"]\n")
    }
}
