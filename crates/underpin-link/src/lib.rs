//! What a `build.rs` calls to use the libraries that `cargo xtask deps` has built.
//!
//! In the crate that declares the foreign functions:
//!
//! ```no_run
//! underpin_link::link("demo");
//! ```
//!
//! In each other crate that has a binary, unless the manifest has a `[cargo]` table,
//! because Cargo does not pass a library's link arguments on:
//!
//! ```no_run
//! underpin_link::rpath();
//! ```
//!
//! Nothing here builds a dependency or falls back to the host's copy. On a
//! failure these functions give Cargo an error and end the build script.

mod cargo;
#[cfg(feature = "cmake")]
mod glue;
mod headers;
mod location;
mod runpath;
mod staleness;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use self::cargo::{fail, variable, warn};
use self::location::Location;

/// The format of the receipt's link files that this crate reads.
const FORMAT: &str = "1";

/// Links the libraries that a dependency names for its users, and does what [`rpath`] does.
///
/// It also sets `cfg(has_NAME)` for this package, unless the dependency is an
/// optional SDK that is absent. A `-`, `.` or `+` in the name becomes `_`.
pub fn link(name: &str) -> Dependency {
    let dependency = Dependency::find(name);
    dependency.emit(dependency.field("lib"), false);
    dependency
}

/// Like [`link`], but every member of the dependency's static libraries is kept, also one that
/// nothing calls. Drivers that register themselves from a constructor need that.
pub fn link_whole(name: &str) -> Dependency {
    let dependency = Dependency::find(name);
    dependency.emit(dependency.field("lib"), true);
    dependency
}

/// Like [`link`], for exactly these of its libraries. They are named as for `-l`.
pub fn link_only(name: &str, libraries: &[&str]) -> Dependency {
    let only = Some(libraries.iter().map(|library| (*library).to_owned()).collect());
    let dependency = Dependency { only, ..Dependency::find(name) };
    let is_there = dependency.is_present() && Location::get().exists;
    dependency.emit(libraries.iter().filter(|_| is_there).map(|library| {
        let mut present = dependency.field("lib").chain(dependency.field("optional-lib"));
        let found = present.find(|entry| entry.split_once('=').is_some_and(|(_, name)| name == *library));
        found.unwrap_or_else(|| {
            fail(&format!(
                "{name} in {} has no library `{library}`: run `cargo xtask deps` for a platform that installs it",
                dependency.prefix.display() )) }) }), false);
    dependency
}

/// Makes this package's binaries, tests and examples load the prefix's
/// libraries, through their RUNPATH. It warns if the manifest has changed since `deps`.
pub fn rpath() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let location = Location::get();
        if location.exists {
            staleness::check(location);
        }
        // A static program that has a RUNPATH crashes before `main`.
        if location.exists && !cargo::is_static() {
            runpath::emit(location);
        }
    });
}

/// A dependency in the prefix.
#[derive(Debug, Clone)]
pub struct Dependency {
    name: String,
    prefix: PathBuf,
    link_file: String,
    /// All that it needs, directly or through others.
    needs: Vec<Self>,
    /// What pkg-config says of the system's packages that it requires.
    system_flags: Vec<String>,
    /// The libraries that `link_only` has named.
    only: Option<Vec<String>>,
}

impl Dependency {
    fn read(name: &str) -> Self {
        let prefix = Location::get().prefix.clone();
        let path = prefix.join(location::LINK_FILES).join(name);
        cargo::watch(&path);
        let empty = (!Location::get().exists).then(|| format!("format {FORMAT}"));
        let Some(link_file) = empty.or_else(|| fs::read_to_string(&path).ok()) else {
            fail(&format!(
                "{name} is not in {}: run `cargo xtask deps`, and check the name in third_party.toml",
                prefix.display()
            ));
        };
        let this = Self {
            name: name.to_owned(),
            prefix,
            link_file,
            needs: Vec::new(),
            system_flags: Vec::new(),
            only: None,
        };
        if this.field("format").next() != Some(FORMAT) {
            fail(&format!(
                "{} is damaged or from a newer underpin: run `cargo xtask deps`, or update underpin-link",
                path.display()
            ));
        }
        this
    }

    fn find(name: &str) -> Self {
        let mut this = Self::read(name);
        let cfg = format!("has_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if this.is_present() {
            println!("cargo::rustc-cfg={cfg}");
        }
        let mut pending = Vec::from_iter(this.field("needs").map(str::to_owned));
        while let Some(name) = pending.pop() {
            if this.needs.iter().all(|need| need.name != name) {
                let need = Self::read(&name);
                pending.extend(need.field("needs").map(str::to_owned));
                this.needs.push(need);
            }
        }
        if let Some(kind) = this.with_needs("instrument").next()
            && variable("PROFILE") == Some("release".into())
        {
            warn(&format!(
                "this release build links a {kind} build of {name}: run `{}` before you ship it",
                Location::get().deps_command()
            ));
        }
        this.system_flags =
            this.field("system-package").flat_map(|package| this.ask_pkg_config(package)).collect();
        this
    }

    fn ask_pkg_config(&self, package: &str) -> Vec<String> {
        // This machine's answer would be wrong for another.
        let is_native = variable("HOST") == variable("TARGET");
        let answer = is_native.then(|| {
            Command::new("pkg-config").args(["--cflags", "--libs", "--", package]).output()
        });
        match answer {
            Some(Ok(said)) if said.status.success() => String::from_utf8_lossy(&said.stdout)
                .split_whitespace()
                .map(str::to_owned)
                .collect(),
            _ => {
                warn(&format!(
                    "{} requires the system's {package}, which pkg-config did not find: link it yourself",
                    self.name
                ));
                Vec::new()
            }
        }
    }

    fn system<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.system_flags.iter().filter_map(move |flag| flag.strip_prefix(option))
    }

    fn with_needs<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        [self].into_iter().chain(&self.needs).flat_map(move |dependency| dependency.field(name))
    }

    fn field<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.link_file.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    fn emit<'a>(&'a self, libraries: impl Iterator<Item = &'a str>, whole: bool) {
        if !Location::get().exists {
            return;
        }
        for folder in ["lib"].into_iter().chain(self.field("search")) {
            println!(
                "cargo::rustc-link-search=native={}",
                Location::get().search_folder(folder).display()
            );
        }
        // These stay outside Cargo's folders, so that it puts no stub on the loader's path.
        for folder in self.field("link-search") {
            println!("cargo::rustc-link-search=native={}", self.prefix.join(folder).display());
        }
        if self.with_needs("shared").next().is_some() {
            let folder = Location::get().packed_folder(&self.name, self.with_needs("shared"));
            println!("cargo::rustc-link-search=native={}", folder.display());
        }
        let libraries: Vec<&str> = libraries.collect();
        for library in libraries.iter().copied().chain(self.field("needed-lib")) {
            let is_whole = |name: &&str| {
                whole && libraries.contains(&library)
                    || self.with_needs("whole").any(|other| other == *name)
            };
            match library.strip_prefix("static=").filter(is_whole) {
                Some(name) => println!("cargo::rustc-link-lib=static:+whole-archive={name}"),
                None => println!("cargo::rustc-link-lib={}", self.for_this_program(library)),
            }
        }
        self.system("-L")
            .chain(self.field("system-search"))
            .for_each(|folder| println!("cargo::rustc-link-search=native={folder}"));
        for name in self.system("-l") {
            println!("cargo::rustc-link-lib={}", self.for_this_program(&format!("dylib={name}")));
        }
        // The linker drops a library that Rust code does not call, but an SDK's
        // libraries often rely on the program to load their siblings.
        if self.field("kind").next() == Some("prebuilt") && !cargo::is_static() {
            let shared = libraries.iter().filter_map(|library| library.strip_prefix("dylib="));
            let names: String = shared.map(|name| format!("-l{name},")).collect();
            println!("cargo::rustc-link-arg=-Wl,--push-state,--no-as-needed,{names}--pop-state");
        }
        rpath();
    }

    /// A static program takes each library's archive, which the linker finds as it would find the shared one.
    fn for_this_program(&self, library: &str) -> String {
        let Some(name) = library.strip_prefix("dylib=").filter(|_| cargo::is_static()) else {
            return library.to_owned();
        };
        let has = |ending: &str| self.prefix.join(format!("lib/lib{name}.{ending}")).exists();
        if has("so") && !has("a") {
            fail(&format!(
                "a `+crt-static` program cannot link the shared lib{name}.so: set `linkage = \"static\"` for the dependency that has it"
            ));
        }
        format!("static:-bundle={name}")
    }

    /// False for an optional SDK that was not found.
    pub fn is_present(&self) -> bool {
        self.field("kind").next() != Some("absent")
    }

    /// The prefix, which holds `lib`, `include`, `bin` and `share`.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// The folders of the headers: the prefix's, and those that the dependency, its needs and their SDKs ask for.
    pub fn include_dirs(&self) -> Vec<PathBuf> {
        let folders =
            ["include"].into_iter().chain(self.with_needs("include")).chain(self.system("-I"));
        without_repeats(folders.map(|folder| self.prefix.join(folder)))
    }

    /// The defines and other flags that its `.pc` file or CMake package asks of its users.
    fn usage_flags(&self) -> Vec<String> {
        let system = self.system("-D").map(|define| format!("-D{define}"));
        let is_linked = |library: &str| {
            library == "*"
                || match &self.only {
                    Some(only) => only.iter().any(|named| named == library),
                    None => !self
                        .field("optional-lib")
                        .any(|entry| entry.ends_with(&format!("={library}"))),
                }
        };
        let own = self
            .field("usage")
            .filter_map(|line| line.split_once(' '))
            .filter(|(library, _)| is_linked(library));
        let needed = self
            .needs
            .iter()
            .flat_map(|need| need.field("usage"))
            .filter_map(|line| line.split_once(' '));
        let flags = own
            .chain(needed)
            .map(|(_, flag)| flag.replace("/_underpin", &self.prefix.to_string_lossy()));
        without_repeats(flags.chain(system))
    }

    /// All that a parser such as bindgen needs to read the headers: the defines, and `-I` for each folder.
    pub fn header_flags(&self) -> Vec<String> {
        let folders =
            self.include_dirs().into_iter().map(|folder| format!("-I{}", folder.display()));
        self.usage_flags().into_iter().chain(folders).collect()
    }

    /// The C headers that a user starts from: the one named after the dependency, or else those that no other includes.
    pub fn headers(&self) -> Vec<PathBuf> {
        headers::outermost(
            &self.name,
            self.field("header").map(|header| self.prefix.join(header)).collect(),
        )
    }

    /// The version that the manifest gives, or that was read from an SDK.
    pub fn version(&self) -> &str {
        self.field("version").next().unwrap_or_default()
    }

    /// The flags for this crate's own C or C++ code: the defines that the dependency asks for,
    /// its hardening flags, a fixed `__DATE__` and `__TIME__`, and maps that keep
    /// this machine's folders out of the result.
    pub fn cflags(&self) -> Vec<String> {
        let location = Location::get();
        // Of two maps that match, the compiler takes the later.
        let folders =
            [(&location.package, "crate"), (&location.out, "out"), (&self.prefix, "prefix")];
        let maps = folders.map(|(folder, name)| {
            format!("-ffile-prefix-map={}=/_underpin/{name}", folder.display())
        });
        self.field("cflag").map(str::to_owned).chain(self.usage_flags()).chain(maps).collect()
    }
}

fn without_repeats<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}
