//! Runs the underpin that `underpin.toml` pins. `underpin init --repin` overwrites this file.
//!
//! It takes the program from the user's cache. If it is not whole there, it takes the binary with
//! the pinned SHA-256 from a mirror. If no mirror has that, it compiles the pinned source.

use std::env::{self, consts::ARCH};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::SystemTime;

type Result<T> = std::result::Result<T, String>;

/// Cargo's dev profile compiles soonest. Only the crates that hash and unpack are optimised.
const PROFILE: &str = "debug=false debug-assertions=false overflow-checks=false incremental=false \
    package.sha2.opt-level=3 package.zlib-rs.opt-level=2 package.crc32fast.opt-level=2 \
    package.libbz2-rs-sys.opt-level=2 package.ruzstd.opt-level=2";

/// Becomes underpin, which so has this process's arguments, terminal, signals and jobserver.
pub(crate) fn main() -> ExitCode {
    let error = match program() {
        Ok(program) => {
            let error = Command::new(&program).args(env::args_os().skip(1)).exec();
            format!("cannot run {}: {error}\nhint: delete it, and try again", program.display())
        }
        Err(error) => error,
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

/// The pinned underpin. Start it as a child where a verb of your own has more to do afterwards.
pub(crate) fn program() -> Result<PathBuf> {
    // `cargo run` says where the crate is now. Checkouts that share a target folder share this program.
    let is_ours = variable("CARGO_PKG_NAME") == Some(env!("CARGO_PKG_NAME").into());
    let folder = variable("CARGO_MANIFEST_DIR").filter(|_| is_ours);
    let pin = Pin::read(folder.unwrap_or(env!("CARGO_MANIFEST_DIR").into()))?;
    let users = variable("XDG_CACHE_HOME").or(variable("HOME").map(|home| home.join(".cache")));
    let cache = variable("UNDERPIN_CACHE_DIR").or(users.map(|folder| folder.join("underpin")));
    let engines = cache.ok_or("neither HOME nor UNDERPIN_CACHE_DIR is set")?.join("v1/engines");
    let engines = std::path::absolute(&engines).map_err(at(&engines))?;

    // The file's name makes underpin say `cargo xtask` in its hints.
    let prebuilt = engines.join(&pin.sha256).join("xtask");
    let compiled = engines.join(pin.source_id()).join("xtask");
    let cached = || {
        if !pin.sha256.is_empty() && pin.fits(&prebuilt) && is_whole(&prebuilt, &pin.sha256) {
            pin.note_version(&prebuilt);
            return Some(prebuilt.clone());
        }
        (pin.is_compiled(&compiled) && is_whole(&compiled, "")).then(|| compiled.clone())
    };
    if let Some(program) = cached() {
        return Ok(program);
    }
    let work = Work::lock(match pin.sha256.is_empty() {
        true => &compiled,
        false => &prebuilt,
    })?;
    if let Some(program) = cached() {
        return Ok(program);
    }
    if !pin.sha256.is_empty() && download(&pin, &work, &prebuilt)? {
        pin.note_version(&prebuilt);
        return Ok(prebuilt);
    }
    compile(&pin, &work, &compiled).map(|()| compiled)
}

/// Whether a cached program has the hash `pinned`, or else the one that it had when it was put there.
/// The file `checked` spares a run the hashing while the program's stamp stays the same.
fn is_whole(program: &Path, pinned: &str) -> bool {
    let Ok(file) = fs::metadata(program) else { return false };
    let memo = read(&program.with_file_name("checked")).unwrap_or_default();
    let hash = if pinned.is_empty() { memo.split(' ').next().unwrap_or_default() } else { pinned };
    let line =
        format!("{hash} {} {} {} {}", file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    if memo != line {
        if file.mode() & 0o100 == 0 || sha256(program).ok().as_deref() != Some(hash) {
            return false;
        }
        _ = fs::write(program.with_file_name("checked"), &line);
    }
    true
}

fn sha256(file: &Path) -> Result<String> {
    let mut hasher = Command::new("sha256sum");
    let done = hasher.stdin(File::open(file).map_err(at(file))?).output();
    let said = succeeded(done.map_err(at("sha256sum".as_ref()))?)?;
    Ok(said.split(' ').next().unwrap_or_default().into())
}

struct Pin {
    folder: PathBuf,
    text: String,
    /// Of the binary for this machine. It is empty if none is pinned.
    sha256: String,
    /// The arguments for `cargo install`.
    source: Vec<String>,
    checkout: Option<PathBuf>,
}

impl Pin {
    fn read(folder: PathBuf) -> Result<Self> {
        let file = folder.join("underpin.toml");
        let text = read(&file)?;
        let wrong = |why: &str| Err(format!("{}: {why}", file.display()));
        let get = |key: &str| strings(&text, key).pop();
        let schema = after_key(&text, "schema").and_then(|rest| rest.split(['#', '\n']).next());
        if schema.map(str::trim) != Some("1") {
            return wrong("this xtask reads only `schema = 1`");
        }
        if after_key(&text, "sha256").is_some()
            || text.lines().any(|line| line.trim().starts_with('['))
        {
            return wrong("this xtask reads no tables; write `sha256.ARCH = \"HASH\"`");
        }
        let key = format!("sha256.{ARCH}");
        let sha256 = get(&key).unwrap_or_default().to_ascii_lowercase();
        let is_hash = sha256.len() == 64 && sha256.bytes().all(|digit| digit.is_ascii_hexdigit());
        if !is_hash && after_key(&text, &key).is_some() {
            return wrong(&format!("`{key}` must be 64 hexadecimal digits in quotes"));
        }
        let checkout = get("path").map(|path| folder.join(path));
        let mut source = match (&checkout, get("git"), get("rev"), get("version")) {
            (Some(path), ..) => vec![format!("--path={}", path.display())],
            (_, Some(git), Some(rev), _) => vec![format!("--git={git}"), format!("--rev={rev}")],
            (_, None, _, Some(version)) => vec![format!("--version=={version}")],
            _ => return wrong("it needs `version`, or `git` and `rev`, or `path`"),
        };
        source.extend(get("registry").map(|name| format!("--registry={name}")));
        Ok(Self { folder, text, sha256, source, checkout })
    }

    /// Names the source in the cache, by its FNV-1a hash.
    fn source_id(&self) -> String {
        let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
        for byte in format!("{} {}", self.source.join("\n"), self.sha256).bytes() {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
        format!("compiled-{ARCH}-{hash:016x}")
    }

    fn version(&self) -> Option<String> {
        strings(&self.text, "version").pop().or(strings(&self.text, "rev").pop())
    }

    /// False if the pinned hash is known only under other versions, as when a new version has kept the old hash.
    fn fits(&self, prebuilt: &Path) -> bool {
        let known = read(&prebuilt.with_file_name("versions")).unwrap_or_default();
        known.is_empty() || self.version().is_none_or(|own| known.lines().any(|line| line == own))
    }

    fn note_version(&self, prebuilt: &Path) {
        let file = prebuilt.with_file_name("versions");
        let known = read(&file).unwrap_or_default();
        if let Some(own) = self.version().filter(|own| !known.lines().any(|line| line == own)) {
            _ = fs::write(file, format!("{known}{own}\n"));
        }
    }

    /// A checkout can change, and its crates lie side by side.
    fn is_compiled(&self, program: &Path) -> bool {
        let Ok(compiled) = fs::metadata(program).and_then(|file| file.modified()) else {
            return false;
        };
        let Some(checkout) = &self.checkout else { return true };
        let crates = [".", "../underpin-base", "../underpin-source", "../underpin-engine"];
        !crates.iter().any(|name| changed_since(&checkout.join(name), compiled))
    }

    /// The mirrors in which underpin looks for sources, and then the pin's own.
    fn mirrors(&self) -> Vec<String> {
        let (mut found, mut previous) = (Vec::new(), String::new());
        for argument in arguments() {
            let plain = (previous == "--mirror").then_some(&*argument);
            found.extend(plain.or(argument.strip_prefix("--mirror=")).map(str::to_owned));
            previous = argument;
        }
        found.extend(env::var("UNDERPIN_MIRROR").ok().filter(|mirror| !mirror.is_empty()));
        let mut add = |folder: &Path, text: &str| {
            for mirror in strings(text, "mirrors") {
                let path = folder.join(&mirror).display().to_string();
                found.push(if mirror.contains("://") { mirror } else { path });
            }
        };
        let here = env::current_dir().unwrap_or_default();
        if let Some(root) = here.ancestors().find(|root| root.join("third_party.toml").is_file()) {
            for name in ["third_party.local.toml", "third_party.toml"] {
                add(root, &read(&root.join(name)).unwrap_or_default());
            }
        }
        add(&self.folder, &self.text);
        found
    }
}

/// A folder of the cache, which one run at a time works in.
struct Work {
    folder: PathBuf,
    lock: File,
}

impl Work {
    fn lock(program: &Path) -> Result<Self> {
        let (folder, path) = (program.with_file_name("work"), program.with_file_name("lock"));
        fs::create_dir_all(path.parent().unwrap_or(&path)).map_err(at(&path))?;
        let lock = File::options().read(true).append(true).create(true).open(&path);
        let lock = lock.map_err(at(&path))?;
        if lock.try_lock().is_err() {
            eprintln!("waiting for another run, which is getting underpin");
            lock.lock().map_err(at(&path))?;
        }
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        Ok(Self { folder, lock })
    }

    /// The child has the lock as its input, so it keeps other runs out even if this one is killed.
    fn command(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new(program);
        command.stdin(self.lock.try_clone().map_err(at(&self.folder))?);
        Ok(command)
    }

    /// Renames a finished file to `place`.
    fn finish(&self, file: &Path, place: &Path, time: SystemTime) -> Result<()> {
        let open = File::open(file).map_err(at(file))?;
        open.set_permissions(fs::Permissions::from_mode(0o755)).map_err(at(file))?;
        open.set_modified(time).and_then(|()| open.sync_all()).map_err(at(file))?;
        fs::create_dir_all(place.parent().unwrap_or(place)).map_err(at(place))?;
        fs::write(place.with_file_name("checked"), sha256(file)?).map_err(at(place))?;
        fs::rename(file, place).map_err(at(place))
    }
}

/// Returns whether a mirror had the binary. It is an error if one has other bytes under its name.
fn download(pin: &Pin, work: &Work, place: &Path) -> Result<bool> {
    let version = strings(&pin.text, "version").pop();
    let released = version.map(|version| format!("underpin-{ARCH}-unknown-linux-gnu-v{version}"));
    // A name that is only the hash says nothing of the version.
    let fetched = pin.fits(place).then(|| format!("underpin-{}", pin.sha256));
    let (file, mut misses) = (work.folder.join("download"), String::new());
    for mirror in pin.mirrors() {
        let mut wrong = None;
        for name in released.iter().chain(&fetched) {
            let query = mirror.find('?').filter(|_| mirror.contains("://"));
            let (folder, query) = mirror.split_at(query.unwrap_or(mirror.len()));
            let from = format!("{}/{name}{query}", folder.trim_end_matches('/'));
            let shown = without_secrets(&from);
            if let Err(why) = copy(&from, &file, work) {
                misses += &format!("\n  tried {shown}: {why}");
                continue;
            }
            let hash = sha256(&file)?;
            if hash == pin.sha256 && Some(name) != released.as_ref() && is_other_version(pin, &file)
            {
                misses += &format!("\n  tried {shown}: it is another version");
                continue;
            }
            if hash == pin.sha256 {
                eprintln!("took underpin from {shown}");
                return work.finish(&file, place, SystemTime::now()).map(|()| true);
            }
            _ = fs::remove_file(&file);
            wrong = Some(format!(
                "{shown} is not the pinned underpin, so nothing was run\n  \
                 expected SHA-256 {}\n  its SHA-256 is {hash}\n\
                 hint: replace that file, or correct underpin.toml in {}",
                pin.sha256,
                pin.folder.display()
            ));
        }
        wrong.map_or(Ok(()), Err)?;
    }
    if fetched.is_none() {
        eprintln!("warning: the hash in underpin.toml is that of another version, and is not used");
    }
    if !misses.is_empty() {
        eprintln!("warning: no mirror has the prebuilt underpin{misses}");
    }
    Ok(false)
}

/// Asks a program that has the pinned hash.
fn is_other_version(pin: &Pin, program: &Path) -> bool {
    let Some(version) = strings(&pin.text, "version").pop() else { return false };
    _ = fs::set_permissions(program, fs::Permissions::from_mode(0o755));
    let said =
        Command::new(program).arg("--version").output().ok().and_then(|done| succeeded(done).ok());
    said.is_some_and(|said| said.trim().strip_prefix("underpin ").is_some_and(|own| own != version))
}

fn copy(from: &str, to: &Path, work: &Work) -> Result<()> {
    _ = fs::remove_file(to);
    let path = from.strip_prefix("file://").unwrap_or(from);
    if !path.contains("://") {
        return fs::copy(path, to).map(drop).map_err(|error| error.to_string());
    }
    if is_offline() {
        return Err("not tried, because of --offline".into());
    }
    let options = "--fail --location --silent --show-error --globoff --netrc-optional --retry 2 \
        --proto =http,https --connect-timeout 20 --speed-limit 1000 --max-filesize 1000000000";
    let mut curl = Command::new("curl");
    curl.args(options.split(' ')).arg("--output").arg(to).args(["--config", "-"]);
    // Every user can see a process's arguments, so the address goes through a pipe.
    curl.stdin(Stdio::piped())
        .stdout(work.lock.try_clone().map_err(at(to))?)
        .stderr(Stdio::piped());
    let mut child = curl.spawn().map_err(at("curl".as_ref()))?;
    let quoted = from.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let told = child.stdin.take().map(|mut input| writeln!(input, "url = \"{quoted}\""));
    succeeded(child.wait_with_output().map_err(at("curl".as_ref()))?)?;
    told.transpose().map_err(at("curl".as_ref()))?;
    // curl writes no file for an empty answer.
    File::options().append(true).create(true).open(to).map(drop).map_err(at(to))
}

fn compile(pin: &Pin, work: &Work, place: &Path) -> Result<()> {
    let source = Vec::from_iter(pin.source.iter().map(|word| without_secrets(word))).join(" ");
    eprintln!("compiling underpin ({source}), once for all your checkouts");
    let start = SystemTime::now();
    let mut cargo = work.command(&variable("CARGO").unwrap_or("cargo".into()))?;
    cargo.args(["install", "--locked", "--debug", "--force", "--no-track", "--root"]);
    cargo.arg(&work.folder).args(&pin.source);
    let mut has_target = false;
    for file in cargo_settings(&pin.folder) {
        let text = read(&file)?;
        has_target |= after_key(&text, "target").or(after_key(&text, "build.target")).is_some();
        cargo.arg("--config").arg(file);
    }
    cargo.args(has_target.then_some("--target=host-tuple"));
    for setting in PROFILE.split(' ') {
        cargo.arg(format!("--config=profile.dev.{setting}"));
    }
    // A run that was killed goes on from here. In a shared folder, Cargo would reuse another commit's crates.
    let target = work.folder.join("target");
    cargo.arg("--target-dir").arg(&target).env("CARGO_BUILD_BUILD_DIR", &target);
    cargo.args(is_offline().then_some("--offline"));
    cargo.args(pin.checkout.is_none().then_some("underpin"));
    // The flags and the target of this workspace are not for a program that all workspaces share.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("CARGO_BUILD_TARGET");
    // Or Cargo would advise adding this folder to PATH.
    let (bin, path) = (work.folder.join("bin"), env::var_os("PATH").unwrap_or_default());
    cargo
        .env("PATH", env::join_paths(env::split_paths(&path).chain([bin.clone()])).unwrap_or(path));
    let status = cargo.stdout(std::io::stderr()).status().map_err(at("cargo".as_ref()))?;
    if !status.success() {
        return Err(format!(
            "cannot compile underpin ({status})\n\
             hint: check the pin in {}; on a machine where it runs, \
             `cargo xtask fetch --to DIR` puts underpin in a mirror",
            pin.folder.join("underpin.toml").display()
        ));
    }
    work.finish(&bin.join("underpin"), place, start)?;
    if pin.checkout.is_none() {
        _ = fs::remove_dir_all(&work.folder);
    }
    Ok(())
}

/// The workspace's settings files, the nearest last. `cargo install` reads only the user's by itself.
fn cargo_settings(xtask: &Path) -> Vec<PathBuf> {
    let users = variable("CARGO_HOME").or(variable("HOME").map(|home| home.join(".cargo")));
    let mut files = Vec::new();
    for folder in xtask.ancestors().map(|folder| folder.join(".cargo")) {
        let found = ["config", "config.toml"].map(|name| folder.join(name));
        if Some(folder) != users {
            files.splice(..0, found.into_iter().find(|file| file.is_file()));
        }
    }
    files
}

fn read(file: &Path) -> Result<String> {
    let about = fs::metadata(file).map_err(at(file))?;
    if !about.is_file() || about.len() > 16 << 20 {
        return Err(format!("{} is not a file of at most 16 MiB", file.display()));
    }
    fs::read_to_string(file).map_err(at(file))
}

fn changed_since(path: &Path, time: SystemTime) -> bool {
    let Ok(entries) = fs::read_dir(path) else {
        return fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|own| own > time);
    };
    entries.flatten().any(|entry| {
        let name = entry.file_name();
        name != "target" && name != "tests" && changed_since(&entry.path(), time)
    })
}

/// The text after `key =`, where a line starts with that.
fn after_key<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut rest = text.trim_start_matches('\u{feff}');
    loop {
        let after = rest.trim_start().strip_prefix(key);
        match after.and_then(|after| after.trim_start().strip_prefix('=')) {
            Some(value) => return Some(value.trim_start()),
            None => rest = rest.split_once('\n')?.1,
        }
    }
}

/// The TOML string, or list of strings, that `key` has. The only escapes are `\\` and `\"`.
fn strings(text: &str, key: &str) -> Vec<String> {
    let value = after_key(text, key).unwrap_or_default();
    let (mut found, mut letters) = (Vec::new(), value.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '"' | '\'' => {
                let mut string = String::new();
                while let Some(next) = letters.next().filter(|next| *next != letter) {
                    let is_escape = next == '\\' && letter == '"';
                    string.extend(if is_escape { letters.next() } else { Some(next) });
                }
                found.push(string);
            }
            ']' => break,
            '#' | '\n' if !value.starts_with('[') => break,
            '#' => _ = letters.find(|next| *next == '\n'),
            _ => {}
        }
    }
    found
}

fn succeeded(done: std::process::Output) -> Result<String> {
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into_owned()),
        false => Err(String::from_utf8_lossy(&done.stderr).lines().last().unwrap_or("").into()),
    }
}

/// An address without its login and its query. A password may hold any letter, also `/` and `?`.
fn without_secrets(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
    let address = if login.contains('?') { "***" } else { address };
    format!("{scheme}://{}", address.split('?').next().unwrap_or_default())
}

/// The arguments that are underpin's own.
fn arguments() -> Vec<String> {
    let all = env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    all.take_while(|argument| argument != "--").collect()
}

fn is_offline() -> bool {
    arguments().iter().any(|argument| argument == "--offline")
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn at(path: &Path) -> impl Fn(std::io::Error) -> String + '_ {
    move |error| format!("{}: {error}", path.display())
}
