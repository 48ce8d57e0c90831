//! The `cmake` feature: a crate's own CMake project, built like the dependency that it wraps.

use std::path::Path;

use crate::Dependency;
use crate::cargo::fail;
use crate::location::Location;

impl Dependency {
    /// A [`cmake::Config`] for the project at `path`, which finds this prefix and has its hardening flags.
    pub fn cmake(&self, path: impl AsRef<Path>) -> cmake::Config {
        println!("cargo::rerun-if-changed={}", path.as_ref().display());
        let mut cflags = self.cflags();
        cflags.extend(
            self.include_dirs().iter().map(|folder| format!("-isystem{}", folder.display())),
        );
        let mut ldflags: Vec<String> = self.field("ldflag").map(str::to_owned).collect();
        let folders = ["lib"].into_iter().chain(self.field("search"));
        ldflags.extend(folders.map(|folder| format!("-L{}", self.prefix().join(folder).display())));
        let (cflags, ldflags) = (flag_string("c", &cflags), flag_string("ld", &ldflags));

        let mut config = cmake::Config::new(path);
        config.profile("Release").define("CMAKE_PREFIX_PATH", self.prefix());
        config.env("CMAKE_POLICY_VERSION_MINIMUM", "3.5");
        for language in ["C", "CXX"] {
            // Left to the cmake crate, these would end in `-w` and the caller's CFLAGS.
            config.define(format!("CMAKE_{language}_FLAGS"), &cflags);
            config.define(format!("CMAKE_{language}_FLAGS_RELEASE"), "-DNDEBUG");
        }
        for kind in ["EXE", "SHARED", "MODULE"] {
            config.define(format!("CMAKE_{kind}_LINKER_FLAGS"), &ldflags);
        }
        config
    }
}

/// CMake pastes flags into shell commands, so those with a path or a quote in them go through a response file.
fn flag_string(kind: &str, flags: &[String]) -> String {
    let (quoted, plain): (Vec<&String>, Vec<&String>) =
        flags.iter().partition(|flag| flag.contains(['/', '"']));
    let lines = quoted
        .iter()
        .map(|flag| format!("\"{}\"\n", flag.replace('\\', r"\\").replace('"', "\\\"")));
    let file = Location::get().out.join(format!("underpin-{kind}flags"));
    if let Err(error) = std::fs::write(&file, lines.collect::<String>()) {
        fail(&format!("cannot write {}: {error}", file.display()));
    }
    let words = plain.into_iter().cloned().chain([format!("\"@{}\"", file.display())]);
    words.collect::<Vec<String>>().join(" ")
}
