//! Entries that are damaged or not what they claim to be. None may reach the store.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::servers::Nginx;
use crate::fixtures::caches::{built, entries, forget, quick};
use crate::harness::{Project, fingerprint, sha256, tool};

/// A project whose one entry is on the server.
struct Pushed {
    nginx: Nginx,
    project: Project,
    remote: String,
    good: String,
}

impl Pushed {
    fn new() -> Self {
        let (nginx, project) = (Nginx::start(), Project::with(&quick("demo", ""), ""));
        let remote = format!("--remote-cache {}", nginx.url);
        project.deps(&format!("{remote} --push"));
        Self { good: fingerprint(&project.prefix()), nginx, project, remote }
    }

    fn pointer(&self) -> (PathBuf, Value) {
        let path = entries(&self.nginx.path("ac")).remove(0);
        let value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        (path, value)
    }

    fn blob(&self) -> PathBuf {
        let hash = &self.pointer().1["outputFiles"][0]["digest"]["hash"];
        self.nginx.path("cas").join(hash.as_str().unwrap())
    }

    /// Changes the entry's folder and record, and makes every hash around them fit.
    fn forge(&self, change: impl Fn(&Path, &mut Value)) {
        let scratch = tempfile::tempdir_in(&self.project.top).unwrap();
        let (folder, blob) = (scratch.path(), self.project.top.join("forged"));
        tool(Command::new("tar").arg("-xf").arg(self.blob()).current_dir(folder));
        let file = folder.join("entry.json");
        let mut record: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        change(folder, &mut record[1]);
        fs::write(&file, record[1].to_string()).unwrap();
        fs::write(&file, format!("[\"{}\",\n{}]", sha256(&file), record[1])).unwrap();
        tool(Command::new("tar").arg("-czf").arg(&blob).arg(".").current_dir(folder));

        let (hash, (path, mut pointer)) = (sha256(&blob), self.pointer());
        let size = fs::copy(&blob, self.nginx.path("cas").join(&hash)).unwrap();
        pointer["outputFiles"][0]["digest"] = json!({"hash": hash, "sizeBytes": size.to_string()});
        fs::write(path, pointer.to_string()).unwrap();
    }

    /// The run pushes, so the server is whole again afterwards.
    #[track_caller]
    fn is_passed_over(&self, why: &str) {
        forget(&self.project);
        let run = self.project.run(&format!("deps --json --push {}", self.remote));
        let run = run.ok().says("skipped the remote cache's entry").says(why);
        assert_eq!(run.says("pushed to").last_dep().0, "built");
        assert_eq!(fingerprint(&self.project.prefix()), self.good);
    }
}

#[test]
fn a_damaged_object_costs_a_build_and_a_push_mends_it() {
    let pushed = Pushed::new();
    let size = fs::read(pushed.blob()).unwrap().len();
    fs::write(pushed.blob(), vec![0; size]).unwrap();
    pushed.is_passed_over("its SHA-256 is");
    fs::write(pushed.blob(), vec![0; size + 1]).unwrap();
    pushed.is_passed_over(&format!("more than {size} bytes"));
    fs::remove_file(pushed.blob()).unwrap();
    pushed.is_passed_over("the server has lost its files");

    let (path, pointer) = pushed.pointer();
    fs::write(&path, "<html>Please log in</html>").unwrap();
    pushed.is_passed_over("not an entry of underpin");
    fs::write(&path, vec![b' '; 1 << 20]).unwrap();
    pushed.is_passed_over("more than 65536 bytes");
    fs::write(&path, pointer.to_string().replace("-v1", "-v2")).unwrap();
    pushed.is_passed_over("a format that this underpin does not read");

    forget(&pushed.project);
    assert!(!built(&pushed.project, &pushed.remote));
}

#[test]
fn an_entry_with_right_hashes_must_still_be_one_that_a_build_could_make() {
    let pushed = Pushed::new();
    pushed.forge(|_, _| {});
    forget(&pushed.project);
    assert!(!built(&pushed.project, &pushed.remote));

    pushed.forge(|_, record| record["key"] = json!("0".repeat(64)));
    pushed.is_passed_over("that of another key");
    pushed.forge(|_, record| record["clean"] = json!(false));
    pushed.is_passed_over("not from a clean build");
    pushed.forge(|folder, _| fs::write(folder.join("tree/extra"), "").unwrap());
    pushed.is_passed_over("not as its record lists them");
    pushed.forge(|folder, _| std::os::unix::fs::symlink("../..", folder.join("tree/up")).unwrap());
    pushed.is_passed_over("outside the tree");
    pushed.forge(|_, record| {
        record["output"]["libraries"] = json!([{"name": "a\nb", "linkage": "dylib"}]);
    });
    pushed.is_passed_over("no build may install");

    pushed.forge(|folder, record| {
        let file = folder.join("tree/soft.so");
        let flags = ["-shared", "-xc", "/dev/null", "-Wl,-z,execstack", "-o"];
        tool(Command::new("cc").args(flags).arg(&file));
        record["output"]["files"]["soft.so"] =
            json!({"file": {"sha256": sha256(&file), "executable": true}});
    });
    pushed.is_passed_over("the audit failed");
}
