//! Makes a pin: of this program, of a release, or of a source that the user names.

use std::path::Path;
use std::process::Command;

use underpin_base::{Error, Host, Result, Sha256, Target, error, files, process};
use underpin_engine::cache::Cache;
use underpin_source::{Place, http};

use super::origin::{self, Origin};
use super::pin::{self, Pin};
use super::toml_file;

/// The pin that `ci/release` has compiled in, which has no hashes.
const RELEASE: Option<&str> = option_env!("UNDERPIN_RELEASE");
/// A release holds no path of the machine that built it.
const COMPILED_IN: &str = if RELEASE.is_some() { "" } else { env!("CARGO_MANIFEST_DIR") };

/// Where the source of this program is.
pub(super) fn own_source(host: &Host) -> Result<Pin> {
    let found = match RELEASE {
        Some(text) => Pin::parse(text, &host.cwd),
        None => Origin::installed(host, COMPILED_IN.as_ref()).map(|origin| Pin::of(&origin)),
    };
    found.map_err(|error| {
        error.hint("say where it is: `underpin init` takes --release, --path, --git or --version")
    })
}

pub(crate) struct Pinning<'a> {
    pub(crate) host: &'a Host,
    /// The root of the Cargo workspace.
    pub(crate) root: &'a Path,
    pub(crate) offline: bool,
}

impl Pinning<'_> {
    /// An xtask may have the team's own code in it, and has no record of where it came from.
    fn is_underpin_itself(&self) -> bool {
        files::name_of(&self.host.program) != super::XTASK
    }

    /// This program, by its source and its hash.
    pub(crate) fn this_program(&self) -> Result<Pin> {
        if !self.is_underpin_itself() {
            return Err(Error::new("say which underpin to pin")
                .hint("give --release, --path, --git or --version, or run an installed `underpin`")
                .usage());
        }
        let mut pin = own_source(self.host)?;
        // A checkout inside the workspace moves with its commits, and a pinned binary would not.
        if !pin.path.as_ref().is_some_and(|path| path.starts_with(self.root)) {
            let hash = Sha256::of_file(&self.host.program)?;
            pin.sha256.insert(Target::host()?.arch.name.to_owned(), hash);
        }
        Ok(pin)
    }

    /// One version or commit of `origin`, with this program as its binary if it was made from that.
    pub(crate) fn source(&self, origin: &Origin) -> Result<Pin> {
        let pin = self.exact(origin)?;
        let is_own = own_source(self.host).is_ok_and(|own| own.has_source_of(&pin));
        match is_own && self.is_underpin_itself() {
            true => Ok(pin.with_binaries_of(self.this_program()?)),
            false => Ok(pin),
        }
    }

    /// What a Cargo dependency on underpin now gives, by `Cargo.lock` if that has it.
    pub(crate) fn dependency(&self, origin: &Origin) -> Result<Pin> {
        let lock = toml_file::read(&self.root.join("Cargo.lock"))?;
        let packages = lock.get("package").and_then(toml_edit::Item::as_array_of_tables);
        let locked = packages.into_iter().flatten().find_map(|package| {
            let text = |key: &str| package.get(key)?.as_str();
            text("name").filter(|name| *name == "underpin")?;
            let (version, source) = (text("version")?, text("source")?);
            match (origin.key("git"), source.strip_prefix("git+")) {
                (Some(git), Some(url)) => {
                    Some(Origin::git(git.into(), Some(url.rsplit_once('#')?.1.into())))
                }
                (None, None) if origin.key("version").is_some() => {
                    let registry = origin.key("registry").map(|name| ("registry", name.into()));
                    Some(Origin::Keys(
                        [("version", version.into())].into_iter().chain(registry).collect(),
                    ))
                }
                _ => None,
            }
        });
        self.source(locked.as_ref().unwrap_or(origin))
    }

    /// The release in a folder or at a URL. `origin` takes the place of the source that it names.
    pub(crate) fn release(&self, typed: &str, origin: Option<&Origin>) -> Result<Pin> {
        let place = Place::parse(&self.host.cwd, typed).map_err(Error::usage)?;
        let read = || match place.join(pin::FILE_NAME) {
            Place::Local(file) => files::read_text(&file, files::MAX_TEXT_BYTES),
            Place::Remote(_) if self.offline => Err(Error::new("not tried, because of --offline")),
            Place::Remote(url) => {
                let (scratch, host) = (tempfile::tempdir()?, self.host);
                let file = scratch.path().join(pin::FILE_NAME);
                let netrc = host.path("NETRC").or_else(|| Some(host.path("HOME")?.join(".netrc")));
                let client = http::Client::new(http::Config { netrc, ..http::Config::default() });
                client.download(url.as_str(), Sha256::of([]), None, &file, &|_| ())?;
                files::read_text(&file, files::MAX_TEXT_BYTES)
            }
        };
        let mut release = read()
            .and_then(|text| Pin::parse(&text, &self.host.cwd))
            .map_err(|error| error.about(format!("cannot read the release in {place}")))?;
        let mirror = match place {
            Place::Local(folder) => folder.display().to_string(),
            Place::Remote(url) => origin::without_login(url),
        };
        release.mirrors.retain(|other| *other != mirror);
        release.mirrors.insert(0, mirror);
        match origin {
            Some(origin) => Ok(self.exact(origin)?.with_binaries_of(release)),
            None => Ok(release),
        }
    }

    /// Asks the repository for the commit of a branch or a tag.
    fn exact(&self, origin: &Origin) -> Result<Pin> {
        let mut pin = Pin::of(origin);
        let is_commit = |rev: &String| rev.bytes().all(|digit| digit.is_ascii_hexdigit());
        let Some(git) = pin.git.as_ref().filter(|_| !pin.rev.as_ref().is_some_and(is_commit))
        else {
            return Ok(pin);
        };
        let name = ["rev", "tag", "branch"].into_iter().find_map(|key| origin.key(key));
        let name = name.unwrap_or("HEAD");
        let ask = || {
            if self.offline && !git.starts_with("file:") {
                return Err(Error::new("not tried, because of --offline"));
            }
            let mut command = Command::new(self.host.require("git", "git")?);
            let peeled = format!("{name}^{{}}");
            let said = process::text(command.args(["ls-remote", "--", git, name, &peeled]))?;
            // The commit of an annotated tag comes after the tag's own id.
            let mut lines = said.lines().filter_map(|line| line.split_once('\t'));
            let found = lines.clone().find(|(_, name)| name.ends_with("^{}")).or(lines.next());
            Ok(found.ok_or_else(|| error!("it has no such branch or tag"))?.0.to_owned())
        };
        pin.rev = Some(ask().map_err(|error| {
            let about = format!("cannot find {name} in {}", http::redact(git));
            error.about(about).hint("give the commit with --rev")
        })?);
        Ok(pin)
    }

    /// Puts this program where the xtask looks for it, if it is the pinned binary.
    /// A pin that `is_new` is underpin's own work, so its hash is right for its version.
    pub(crate) fn seed(&self, pin: &Pin, is_new: bool) -> Result<()> {
        let Some(hash) = pin.sha256.get(Target::host()?.arch.name) else { return Ok(()) };
        let cache = Cache::find(self.host, None)?;
        let place = pin::cached(&cache, *hash);
        if let (true, Some(version)) = (is_new, pin.version.as_ref().or(pin.rev.as_ref())) {
            let list = place.with_file_name("versions");
            let text = format!("{}{version}\n", files::read_text_if_any(&list)?);
            files::replace(&list, text.as_bytes())?;
        }
        if Sha256::of_file(&place).is_ok_and(|found| found == *hash) {
            return Ok(());
        }
        let scratch = cache.scratch()?;
        let copy = scratch.path().join(super::XTASK);
        files::copy(&self.host.program, &copy, true)?;
        if Sha256::of_file(&copy)? == *hash {
            files::create_parent(&place)?;
            fs_err::rename(copy, place)?;
        }
        Ok(())
    }
}
