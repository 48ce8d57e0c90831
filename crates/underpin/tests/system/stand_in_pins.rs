//! How pinned packages are fetched, installed and checked, on a channel of tiny stand-ins.

use std::fs;

use serde_json::json;

use crate::harness::{Project, Reply, Server, sha256, tool};

/// Writes the channel's packages. `gen` prints a word that it reads from its own package.
fn channel(project: &Project) {
    let triple = format!("{}-conda-linux-gnu", std::env::consts::ARCH);
    let mut index = json!({});
    for (name, version) in [
        ("gxx_impl_linux-64", "14"),
        ("sysroot_linux-64", "2.28"),
        ("binutils_impl_linux-64", "1"),
        ("cmake", "1"),
        ("ninja", "1"),
        ("make", "1"),
        ("pkgconf", "1"),
        ("python", "3.12"),
        ("pip", "1"),
        ("gen", "1"),
    ] {
        let (folder, file) = (project.top.join(name), format!("{name}-{version}-0.tar.bz2"));
        let mut about = json!({"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"});
        let mut paths = json!([]);
        if name == "gen" {
            project.script(folder.join("python-scripts/gen"), "cat /PLACEHOLDER/share/word");
            for path in
                ["share/word", &format!("lib/gcc/{triple}/14/x"), &format!("{triple}/bin/x")]
            {
                project.write(folder.join(path), "pinned");
            }
            paths = json!([{"_path": "python-scripts/gen", "path_type": "hardlink", "prefix_placeholder": "/PLACEHOLDER", "file_mode": "text"}]);
        }
        project.write(folder.join("info/index.json"), about.to_string());
        project.write(
            folder.join("info/paths.json"),
            json!({"paths": paths, "paths_version": 1}).to_string(),
        );
        let archive = project.top.join("channel/noarch").join(&file);
        fs::create_dir_all(archive.parent().unwrap()).unwrap();
        tool(
            project
                .program("sh")
                .args(["-c", "tar cjf \"$0\" *"])
                .arg(&archive)
                .current_dir(folder),
        );
        about["sha256"] = sha256(&archive).into();
        about["size"] = fs::metadata(&archive).unwrap().len().into();
        index[file] = about;
    }
    project.write("../channel/noarch/repodata.json", json!({"packages": index}).to_string());
    project.write("../channel/linux-64/repodata.json", "{\"packages\": {}}");
}

#[test]
fn packages_come_with_condas_credentials_and_are_mended_when_damaged_or_moved() {
    let project = Project::new();
    channel(&project);
    let root = project.top.join("channel");
    let server = Server::handling(move |request| {
        let start = if request.head.contains("Bearer stored") {
            "/conda-forge/"
        } else {
            "/t/made-up/conda-forge/"
        };
        match request.target.strip_prefix(start) {
            Some(path) => fs::read(root.join(path)).map_or(Reply::Status(404), Reply::Body),
            None => Reply::Status(403),
        }
    });
    project.write("../home/.condarc", format!("channel_alias: {}/t/made-up\n", server.url));
    project.write("demo/demo.h", "").manifest(
        "[toolchain]\ngcc = \"14\"\nglibc = \"2.28\"\ntools = [\"python\", \"gen\"]\n[deps.demo]\npath = \"demo\"\n\
         script.steps = [[\"sh\", \"-c\", \"gen >word && install -D word $DESTDIR$PREFIX/share/word\"]]\n",
    );
    let client = crate::registry::conda_client();
    let run = |arguments: &str, cache: &str| {
        let mut command = project.command(arguments);
        command.env("PATH", format!("{}:{}", crate::search_path(), client.display()));
        project.finish(command.env("UNDERPIN_CACHE_DIR", project.top.join(cache))).ok()
    };
    run("toolchain update", "cache");
    let lock = project.read("third_party.toolchain.lock");
    assert!(lock.contains(&format!("channel = \"{}/conda-forge\"", server.url)), "{lock}");

    let builds = |cache: &str| {
        let done = run("deps --rebuild demo", cache);
        assert_eq!(project.read(project.prefix().join("share/word")), "pinned");
        done
    };
    builds("cache").never_says("made-up");
    builds("cache").never_says("installed again");
    tool(
        project
            .program("sh")
            .args(["-c", "echo damaged | tee ../cache/v1/work/_toolchain*/share/word"]),
    );
    builds("cache").says("was changed or moved, and is installed again");
    fs::rename(&project.cache, project.top.join("moved")).unwrap();
    builds("moved").says("was changed or moved, and is installed again");

    project.write("../home/.condarc", format!("channel_alias: {}\n", server.url));
    tool(project.program(client.join("micromamba")).args([
        "auth",
        "login",
        &server.url,
        "--bearer",
        "stored",
    ]));
    builds("new");
}
