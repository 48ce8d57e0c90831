//! `add`: what it infers, what it writes, and what it leaves alone.

use std::fs;
use std::process::Command;

use crate::harness::{Library, Project, Reply, Server, fingerprint, sha256, tool};

#[test]
fn a_url_is_pinned_and_builds_without_a_second_download() {
    let project = Project::new();
    let archive = Library::new("demo").archive(&project);
    let (hash, bytes) = (sha256(&archive), fs::read(&archive).unwrap());
    let server = Server::start(move |_| Reply::Body(bytes.clone()));
    project.manifest("\u{feff}schema = 1 # Ours.\r\n# The end.\r\n");
    let url = format!("{}/v1.2.3/demo-1.2.3.tar.gz", server.url);
    project.run(&format!("add {url}")).ok();
    let expected = format!(
        "\u{feff}schema = 1 # Ours.\n# The end.\n\n[deps.demo]\nversion = \"1.2.3\"\n\
         url = \"{}/v{{version}}/demo-{{version}}.tar.gz\"\nsha256 = \"{hash}\"\n",
        server.url
    );
    assert_eq!(project.read("third_party.toml"), expected.replace('\n', "\r\n"));
    assert_eq!(project.deps("--offline").0, "built");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn the_build_system_and_its_folder_are_found() {
    for (files, expected) in [
        ("meson.build configure tests/CMakeLists.txt", "builder = \"meson\"\n"),
        ("configure", "builder = \"make\"\n"),
        ("src/Makefile", "builder = \"make\"\nsubdir = \"src\"\n"),
        ("configure.ac", "builder = \"autotools\"\nautotools.autoreconf = true\n"),
        (
            "build/meson/meson.build build/cmake/CMakeLists.txt contrib/meson.build",
            "subdir = \"build/cmake\"\n",
        ),
        (
            "a/CMakeLists.txt b/CMakeLists.txt",
            "
            warning: x 1.0: the entry is written, and does not build yet: the source has several builds
              a
              b
            hint: choose one with `subdir` in the manifest, or `--subdir` for `add`",
        ),
        (
            "main.c",
            r#"
            warning: x 1.0: the entry is written, and does not build yet: the source has no CMake, Meson or Autotools build, and no Makefile
            hint: name its folder with `subdir`, give its commands as `script.steps`, or set `builder = "none"` to take only its headers"#,
        ),
    ] {
        let project = Project::new();
        project.manifest("");
        for file in files.split(' ') {
            project.write(format!("x/{file}"), "");
        }
        tool(Command::new("tar").args(["-cf", "x-1.0.tar", "x"]).current_dir(&project.root));
        let run = project.run("add x-1.0.tar");
        if !expected.contains("warning: ") {
            run.ok();
            project.run("fetch").ok();
            let manifest = project.read("third_party.toml");
            assert!(
                manifest.ends_with(expected)
                    && manifest.lines().count() == 4 + expected.lines().count(),
                "{manifest}"
            );
        } else {
            expected.lines().fold(run.ok(), |run, line| run.says(line.trim()));
            assert!(project.read("third_party.toml").contains("[deps.x]"));
        }
    }
}

#[test]
fn typed_text_stays_text() {
    let project = Project::new();
    project.manifest("").write("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\n");
    fs::rename(Library::new("demo").archive(&project), project.path("vendor/a\"{b}.tgz")).unwrap();
    let add = |flags: &str| {
        let mut command = project.command(&format!("add a\"{{{{b}}}}.tgz {flags}"));
        project.finish(command.current_dir(project.path("vendor")))
    };
    add("").exits(2).error(
        r#"
        error: cannot tell the name and version from [ROOT]/vendor/a"{b}.tgz
        hint: give --name and --version"#,
    );
    add("--name 2d.c++ --version 7 --sys").ok().says("created ../crates/lib2d-cxx-sys/build.rs");
    assert_eq!(project.read("Cargo.toml"), "[workspace]\nmembers = [\"crates/*\"]\n");
    project.cargo("metadata --no-deps").ok().prints("\"links\":\"2d.c++\"");
    fs::remove_dir_all(&project.cache).unwrap();
    project.run("fetch").ok().says("1 file on this machine");
}

#[test]
fn a_failure_leaves_every_file_as_it_was() {
    let project = Project::demo("");
    project.write("taken-sys/notes", "mine");
    let server = Server::start(|path| match path {
        "/page-1.0.zip" => Reply::Body(b"<html>Sign in</html>".into()),
        _ => Reply::Status(404),
    });
    let (url, local) = (&server.url, "vendor/demo-1.2.3.tar.gz");
    let before = fingerprint(&project.root);
    for (arguments, code, expected) in [
        (format!("{url}/gone-1.0.zip"), 1, "
            error: gone 1.0: cannot get the archive
              tried http://127.0.0.1:[..]/gone-1.0.zip: 404 Not Found
            hint: with --sha256, the cache and the mirrors are searched too"),
        (format!("{url}/page-1.0.zip"), 1, "error: page 1.0: not an archive but an HTML page"),
        (format!("{url}/x-1.0.zip --offline"), 1, "
            error: x 1.0: cannot get the archive
              tried http://127.0.0.1:[..]/x-1.0.zip: not tried, because of --offline
            hint: with --sha256, the cache and the mirrors are searched too"),
        (url.replace("//", "//me:secret@") + "/x-1.0.zip", 2, "
            error: the URL holds a login, which would be committed
            hint: put it in ~/.netrc, or name a variable with `token-env`"),
        (local.to_owned(), 1, "
            error: demo is in the manifest already
            hint: `underpin update demo 1.2.3` re-pins it; --name adds a second one"),
        (format!("{local} --name taken"), 1, "
            error: [ROOT]/taken-sys is not empty
            hint: move it away: a new crate goes there"),
        (format!("{local} --name x --subdir ../.."), 2, "error: x 1.2.3: --subdir must be a folder inside the archive"),
        (format!("{local} --name x --sha256 {:064}", 0), 1, "
            error: x 1.2.3: no copy of demo-1.2.3.tar.gz has the pinned SHA-256
              expected SHA-256 0000000000000000000000000000000000000000000000000000000000000000
              tried [ROOT]/vendor/demo-1.2.3.tar.gz: its SHA-256 is [..]
            hint: put the file, under any name, in a mirror folder such as [ROOT]/mirror, and name that with --mirror"),
        (format!("{local} --name ../x"), 2, "
            error: invalid value '../x' for '--name <NAME>': `../x` is not a usable name: names become paths, so they start with a letter or digit and hold at most 64 letters, digits, `_`, `-`, `+` and `.`

            For more information, try '--help'."),
    ] {
        let run = project.run(&format!("add --sys {arguments}"));
        run.exits(code).error(expected).never_says("secret");
        assert_eq!(fingerprint(&project.root), before, "{arguments}");
    }
    assert_eq!(server.requests().len(), 2);
}
