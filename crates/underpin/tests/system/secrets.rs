//! No secret reaches a message, a file, or a server that it is not for.

use std::fs;

use crate::fixtures::caches::{keygen, quick};
use crate::harness::{Library, Project, Reply, Server, UNDERPIN, tool};
use crate::sources::git;

/// Each planted secret has this in it, the signing key too.
const MARK: &str = "5ec2e75ec2e7";

/// A project with a secret in every place that takes one, the variables for it, and its server's address.
fn planted() -> (Project, Vec<(&'static str, String)>, String) {
    let (project, library) = (Project::new(), Library::new("demo"));
    let library = library.cmake("message(STATUS \"licence: $ENV{LICENCE}\")");
    let archive = fs::read(library.archive(&project)).unwrap();
    let server = Server::handling(move |request| match (&*request.method, &request.target) {
        ("PUT", _) => Reply::Status(201),
        (_, target) if target.starts_with("/up/") => Reply::Body(archive.clone()),
        _ => Reply::Status(404),
    });
    let with_login = server.url.replace("://", &format!("://me:{MARK}@"));
    let entry = library.pinned(&project).replace("vendor/", &format!("{}/up/", server.url));
    project.manifest(&format!(
        "[project]\nname = \"acme\"\nversion = \"1.0.0\"\n[target.{}]\ntoolchain-file = \"vendor.cmake\"\n\
         {entry}token-env = \"TOKEN\"\n[bundle.all]\nfiles = [{{ from = \"lib\" }}, {{ from = \"conf\" }}]\n",
        crate::harness::triple()
    ));
    project.write(
        "vendor.cmake",
        "if(NOT DEFINED ENV{LICENCE})\nmessage(FATAL_ERROR \"no licence\")\nendif()\n",
    );
    project.write("conf/app.ini", "").write("conf/.env", MARK).write(".gitignore", ".env\n");
    project.write("../home/.netrc", format!("default login me password {MARK}\n"));
    project.write(
        "third_party.local.toml",
        format!("mirrors = [\"{with_login}/m?token={MARK}\"]\nconda-channel = \"{with_login}/t/{MARK}/c\"\n"),
    );
    git(&project, "git init -q checkout");
    let variables = vec![
        ("TOKEN", MARK.to_owned()),
        ("LICENCE", MARK.to_owned()),
        ("UNDERPIN_MIRROR", format!("{with_login}/other")),
        ("UNDERPIN_REMOTE_CACHE", format!("{with_login}/cache?sig={MARK}")),
        ("UNDERPIN_REMOTE_TOKEN", MARK.to_owned()),
        ("UNDERPIN_SIGNING_KEY", format!("underpin-secret-v1:{MARK:0<64}")),
        ("AWS_ACCESS_KEY_ID", "id".to_owned()),
        ("AWS_SECRET_ACCESS_KEY", MARK.to_owned()),
        ("AWS_SESSION_TOKEN", MARK.to_owned()),
        ("AWS_ENDPOINT_URL", server.url.clone()),
        ("CCACHE_REMOTE_STORAGE", format!("{with_login}/ccache")),
    ];
    (project, variables, server.url)
}

#[test]
fn no_command_shows_or_writes_a_planted_secret() {
    let (project, variables, url) = planted();
    let key = format!("underpin-secret-v1:{MARK:0<64}");
    let lines = format!(
        "0 init --git {url}/u.git?private_token={MARK} --rev abc; 0 fetch --to mirror --push; 0 deps -v --push --timings; \
         0 deps --push --remote-cache ./remote; 0 deps --rebuild demo --launcher env --push --remote-cache s3://bucket; \
         0 lock; 0 build --locked --json; 0 package --format tar,deb,rpm; 1 test; 0 explain demo; 0 explain --json; \
         0 audit; 0 sbom; 0 env; 0 graph; 0 doctor; 0 shell demo -- true; 0 log demo; 0 exec -- true; 0 abi --against target/third_party; \
         0 repro; 0 patch edit demo; 0 patch discard demo; 0 update demo 1.2.4; 0 cache info; 0 completions bash; \
         1 toolchain install; 2 add {url}/up/b-1.tar.gz?private_token={MARK}; 2 deps {key}; 2 --no-{key}; \
         2 deps --trusted-key {key}; 1 fetch --manifest {key}; 0 clean --packages --offline"
    );
    let help = project.run("--help").ok().stdout;
    let commands = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    for command in commands.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        assert!(
            ["", "help"].contains(&command) || lines.contains(&format!(" {command}")),
            "{command}"
        );
    }
    for line in lines.split("; ") {
        let (status, arguments) = line.split_once(' ').unwrap();
        let run = project.finish(project.command(arguments).envs(variables.clone()));
        assert!(!run.stdout.contains(MARK), "`{arguments}` prints:\n{}", run.stdout);
        run.never_says(MARK).exits(status.parse().unwrap());
        // zgrep also reads the files that are not compressed.
        let script = "find . -type f -size -20M ! -name .netrc ! -path ./checkout/conf/.env ! -name third_party.local.toml \
            -exec sh -c 'grep -l \"$0\" \"$@\"; for f; do case $f in */cas/*|*.gz) zgrep -l \"$0\" \"$f\";; esac; done' \"$0\" {} + || :";
        let found =
            tool(project.program("sh").args(["-c", script, MARK]).current_dir(&project.top));
        assert_eq!(found, "", "after `{arguments}`");
    }
    for line in [format!("signing-key = {MARK}\n"), format!("signing_key = \"{key}\"\n")] {
        project.write("third_party.local.toml", line).run("deps").fails().never_says(MARK);
    }
}

#[test]
fn a_token_does_not_follow_an_overridden_url_to_another_server() {
    let (own, other) =
        (Server::start(|_| Reply::Status(404)), Server::start(|_| Reply::Status(404)));
    let project = Project::new();
    let entry = quick("demo", "").pinned(&project).replace("vendor", &own.url);
    project.write("team.toml", entry + "token-env = \"TOKEN\"\n");
    for (server, gets_it) in [(&own, true), (&other, false)] {
        project.manifest(&format!(
            "include = [\"team.toml\"]\n[deps.demo]\nurl = \"{}/moved.tar\"\n",
            server.url
        ));
        project.finish(project.command("fetch").env("TOKEN", MARK)).fails();
        assert_eq!(server.requests()[0].contains(MARK), gets_it);
    }
}

#[test]
fn git_does_not_take_a_new_key() {
    let project = Project::new();
    git(&project, "git init -q checkout");
    keygen(&project, "keys/[ci].key");
    assert_eq!(git(&project, "cd checkout; git add -A; git ls-files").trim(), "keys/.gitignore");
    project.manifest("[deps.keys]\npath = \"keys\"\nscript.steps = [[\"sh\", \"-c\", \"install -D *.key $DESTDIR$PREFIX/k\"]]\n");
    project.run("deps").fails().says("k is a secret signing key");
}

#[test]
fn an_ignored_file_is_shared_only_if_the_manifest_names_it() {
    let project = Project::new();
    quick("demo", "install(DIRECTORY conf DESTINATION share)")
        .file("conf/.env", MARK)
        .write(&project, "demo");
    project
        .write(".gitignore", ".env\n/made\n")
        .write("made/a.txt", "a")
        .write("etc/.env", "b")
        .write("etc/c", "c");
    git(&project, "git init -q checkout");
    let bundle =
        |files: &str| format!("[deps.demo]\npath = \"demo\"\n[bundle.b]\nfiles = [{files}]\n");
    let packed = || tool(project.program("sh").args(["-c", "tar tf target/dist/*.tar.gz"]));
    let refusal = "share/conf/.env is a copy of [ROOT]/demo/conf/.env, which git ignores";

    project.manifest(&bundle("{ from = \"share\" }")).run("package").fails().says(refusal);
    project.run("deps --push --remote-cache ./remote").ok().says(refusal).never_says("pushed");
    project.run("patch edit demo").ok();
    project.run("package").fails().says(refusal);
    project.run("patch discard demo").ok();
    std::os::unix::fs::symlink("etc", project.path("linked")).unwrap();
    project
        .manifest(&bundle("{ from = \"etc\" }, { from = \"made\" }, { from = \"linked/*\" }"))
        .run("package")
        .ok();
    assert!(packed().contains("a.txt") && packed().contains("etc/c") && !packed().contains(".env"));
    project.manifest(&bundle("{ from = \"etc/.env\" }")).run("package").ok();
    assert!(packed().contains(".env"));
    project
        .manifest("[deps.demo]\npath = \"demo\"\ninstall.files = [\"share/conf/.env\"]\n")
        .run("package")
        .ok();
}

#[test]
fn the_xtask_keeps_a_mirrors_secrets_out_of_messages_and_arguments() {
    let project = Project::new();
    project.run("init").ok();
    fs::remove_dir_all(&project.cache).unwrap();
    let server = Server::start(|_| Reply::Body(fs::read(UNDERPIN).unwrap()));
    project.script("../bin/curl", "echo \"$@\" >>arguments; exec /usr/bin/curl \"$@\"");
    let mirror = format!("{}/m?token={MARK}", server.url.replace("://", &format!("://me:{MARK}@")));
    let mut xtask = project.program("sh");
    xtask
        .args(["-c", "PATH=$PWD/../bin:$PATH cargo xtask --version"])
        .env("UNDERPIN_MIRROR", mirror);
    project.finish(&mut xtask).ok().says("took underpin from").never_says(MARK);
    assert!(!project.read("arguments").contains(MARK));
    assert!(
        server.requests()[0].contains(&format!("?token={MARK} "))
            && server.requests()[0].contains("Basic ")
    );
}
