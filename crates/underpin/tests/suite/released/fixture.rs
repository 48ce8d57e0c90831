//! Lays out the files of a fixture, fitted to this machine.
//!
//! A fixture is a list of files. Each has a line `=== KIND PATH`, its content, and one more newline.
//!
//! | kind | content |
//! |---|---|
//! | `text`, `script` | The file; a script is executable |
//! | `hex` | The bytes of an archive or a git pack |
//! | `link`, `folder` | The link's target; nothing |
//! | `compiled` | Only the hash of a binary. Today's build of the same source takes its place |
//!
//! A key covers the compilers and the recipe version, so [`Release`] puts today's keys in the place
//! of the stored ones. It does the same for the hashes of binaries, the triple, and `[ROOT]`, which
//! stands for the checkout. All other bytes stay as the release wrote them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::OnceLock;

use serde_json::Value;

use crate::harness::{Project, triple};

const RECORDED_TRIPLE: &str = "x86_64-unknown-linux-gnu";

pub struct File {
    kind: String,
    pub path: String,
    pub content: String,
}

impl File {
    pub fn bytes(&self) -> Vec<u8> {
        match self.kind.as_str() {
            "hex" => hex::decode(self.content.replace('\n', "")).unwrap(),
            "compiled" => compiled(&self.path).to_vec(),
            _ => self.content.clone().into_bytes(),
        }
    }

    fn write(&self, root: &Path) {
        let path = root.join(&self.path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match self.kind.as_str() {
            "folder" => fs::create_dir(path).unwrap(),
            "link" => symlink(&self.content, path).unwrap(),
            kind => {
                let executable = kind == "script" || self.path.ends_with("libdemo.so.1.2.3");
                let mode = if executable { 0o755 } else { 0o644 };
                fs::write(&path, self.bytes()).unwrap();
                fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
    }
}

pub fn text(fixture: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/released/fixtures");
    fs::read_to_string(folder.join(format!("{fixture}.txt"))).unwrap()
}

/// The files of a fixture, with nothing replaced.
pub fn files(fixture: &str) -> Vec<File> {
    let text = format!("\n{}", text(fixture));
    let parts = text.strip_suffix('\n').unwrap().split("\n=== ").skip(1);
    let file = |part: &str| {
        let (head, content) = part.split_once('\n').unwrap();
        let (kind, path) = head.split_once(' ').unwrap();
        File { kind: kind.to_owned(), path: path.to_owned(), content: content.to_owned() }
    };
    parts.map(file).collect()
}

/// The first file whose path has `part` in it.
pub fn file(fixture: &str, part: &str) -> File {
    files(fixture).into_iter().find(|file| file.path.contains(part)).unwrap()
}

/// A checkout with these fixtures in it, with nothing replaced.
pub fn project(fixtures: &[&str]) -> Project {
    let project = Project::new();
    for file in fixtures.iter().flat_map(|fixture| files(fixture)) {
        file.write(&project.root);
    }
    project
}

/// The dependencies in the stored receipt, by name.
pub fn recorded_deps() -> Value {
    let receipt: Value = serde_json::from_str(&file("prefix", "receipt.json").content).unwrap();
    receipt["deps"].clone()
}

pub fn public_key() -> String {
    file("keys", "ci.pub").content.trim().to_owned()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()))
}

/// Today's build of a binary. Debug information is only copied, so the library stands in for it.
fn compiled(path: &str) -> &'static [u8] {
    static BUILT: OnceLock<[Vec<u8>; 2]> = OnceLock::new();
    let [shared, archive] = BUILT.get_or_init(|| {
        let project = project(&["checkout", "mirror"]);
        project.run("deps parts --mirror mirror").ok();
        ["lib/libdemo.so", "lib/libparts.a"]
            .map(|path| fs::read(project.prefix().join(path)).unwrap())
    });
    if path.ends_with(".a") { archive } else { shared }
}

/// Puts the hash of a store record's second line into its first.
pub fn seal(record: &str) -> String {
    let json = record.split_once('\n').unwrap().1.strip_suffix(']').unwrap();
    format!("[\"{}\",\n{json}]", sha256(json))
}

/// The fixture `checkout`, into which a test puts what the release stored.
pub struct Release {
    pub project: Project,
    /// Today's key for each stored key.
    pub keys: BTreeMap<String, String>,
}

impl Release {
    pub fn new() -> Self {
        let (project, recorded) = (project(&["checkout"]), recorded_deps());
        let today = project.run("explain --json").ok().json();
        let key = |dep: &Value| dep["key"].as_str().unwrap().to_owned();
        let pair = |dep: &Value| (key(&recorded[dep["name"].as_str().unwrap()]), key(dep));
        Self { keys: today["deps"].as_array().unwrap().iter().map(pair).collect(), project }
    }

    pub fn with(self, fixture: &str) -> Self {
        let mut replacements = self.keys.clone();
        replacements.insert(RECORDED_TRIPLE.to_owned(), triple());
        replacements.insert("[ROOT]".to_owned(), self.project.root.display().to_string());
        for binary in files("cache").into_iter().filter(|file| file.kind == "compiled") {
            replacements.insert(binary.content.clone(), sha256(binary.bytes()));
        }
        let fit = |text: &str| {
            replacements.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
        };
        let root = if fixture == "cache" { &self.project.cache } else { &self.project.root };
        for file in files(fixture) {
            let mut content = fit(&file.content);
            if file.path.ends_with("/entry.json") {
                assert_eq!(seal(&file.content), file.content, "the fixture has been changed");
                content = seal(&content);
            }
            File { path: fit(&file.path), content, kind: file.kind }.write(root);
        }
        self
    }
}

/// `NAME STATUS` for each dependency in the output of `deps` or `explain`, sorted by name.
pub fn statuses(output: &Value) -> String {
    let deps = output["deps"].as_array().unwrap().iter();
    let mut lines: Vec<String> = deps
        .map(|dep| format!("{} {}", dep["name"].as_str().unwrap(), dep["status"].as_str().unwrap()))
        .collect();
    lines.sort();
    lines.join(", ")
}
