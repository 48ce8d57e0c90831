use super::{printed, scripted};
use crate::harness::{Project, Reply, Server, tool};

#[test]
fn no_step_changes_a_file_of_the_machine() {
    for command in [
        "echo theirs >[TOP]/etc/mine",
        "install build.sh [TOP]/etc/new",
        "mkdir [TOP]/etc/new",
        "rm -r [TOP]/etc",
        "mv [TOP]/etc/mine .",
        "sed -i s/mine/theirs/ [TOP]/etc/mine",
        "chmod +x [TOP]/etc/mine",
        "install -d -m 700 [TOP]/etc",
        "ln -s [TOP]/etc out-there; echo theirs >out-there/mine",
        "ln -s [TOP]/etc/new dangling; echo theirs >dangling",
        "ln [TOP]/etc/mine hard && echo theirs >>hard; touch [TOP]/etc/new",
        "cd [TOP]/etc; python3 -c 'open(\"mine\", \"w\")'",
    ] {
        let project = scripted(command, "");
        let state =
            || tool(project.program("sh").args(["-c", "cd ../etc; stat -c %a .; ls -l; cat mine"]));
        project.write("../etc/mine", "mine");
        let before = state();
        project.run("deps").fails().says("it tried to write [TOP]/etc");
        assert_eq!(state(), before, "{command}");
    }
}

#[test]
fn an_install_that_ignores_destdir_fails_even_if_it_ignores_the_error() {
    let project = scripted("mkdir -p $PREFIX/lib || :", "");
    project.run("deps").fails().says("the project ignores DESTDIR: it tried to write /_underpin");
    assert!(!std::path::Path::new("/_underpin").exists());
}

#[test]
fn a_build_may_make_its_own_names_in_tmp_and_leaves_none() {
    let project =
        scripted("name=$(mktemp -p /tmp); echo 1 >$name; echo 2 >$name.b; echo $name", "");
    project.run("deps").ok();
    let name = printed(&project);
    assert!(name.starts_with("/tmp/") && !std::path::Path::new(&name).exists(), "{name}");
    assert!(!std::path::Path::new(&format!("{name}.b")).exists());
}

#[test]
fn no_step_connects_and_an_empty_download_is_not_installed() {
    let server = Server::start(|_| Reply::Body(b"data".to_vec()));
    let download = format!("curl --noproxy '*' -s {}/x", server.url);
    scripted(&download, "")
        .run("deps")
        .fails()
        .says("connect to 127.0.0.1")
        .says("must not download");
    scripted(&format!("{download} || :"), "")
        .run("deps")
        .fails()
        .says("has installed an empty share/out");
    let project = scripted(&format!("{download} || echo bundled"), "");
    project.run("deps").ok().says("warning: demo: the build tried to connect to 127.0.0.1");
    assert!(server.requests().is_empty());
}

#[test]
fn a_shim_that_needs_the_users_home_is_explained() {
    let project = Project::demo("");
    project.write("../home/.version", "1").script("../shims/cmake", "cat \"$HOME/.version\"");
    let path = format!("{}/shims:{}", project.top.display(), crate::search_path());
    project
        .finish(project.command("deps").env("PATH", path))
        .fails()
        .says("a build has a HOME of its own");
}

#[test]
fn ldconfig_does_nothing_by_its_path_and_no_datagram_leaves() {
    let project = scripted("/sbin/ldconfig -n [TOP]/lib", "");
    project.write("../lib/a.c", "");
    let link = "cd ../lib; cc -shared -Wl,-soname,liba.so.1 a.c -o liba.so.1.0";
    tool(project.program("sh").args(["-c", link]));
    project.run("deps").ok();
    assert!(!project.top.join("lib/liba.so.1").exists());

    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    let send = format!(
        "python3 -c 'import socket as s; s.socket(type=s.SOCK_DGRAM).sendmsg([b\"x\"], [], 0, (\"127.0.0.1\", {port}))'"
    );
    scripted(&send, "").run("deps").fails().says("connect to 127.0.0.1");
}

#[test]
fn the_kernel_guards_the_machine_against_a_static_program() {
    let server = Server::start(|_| Reply::Body(Vec::new()));
    // The kernel's guard leaves /tmp open.
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let project = scripted("", "");
    let program = format!(
        "#include <arpa/inet.h>\n#include <stdio.h>\nint main(void) {{\n\
         struct sockaddr_in peer = {{AF_INET, htons({}), {{htonl(INADDR_LOOPBACK)}}}};\n\
         if (!fopen(\"own\", \"w\")) perror(\"own\");\nif (!fopen(\"{}/new\", \"w\")) perror(\"outside\");\n\
         if (connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&peer, sizeof peer)) perror(\"connect\");\nreturn 1; }}\n",
        server.url.rsplit(':').next().unwrap(),
        outside.path().display()
    );
    project.write("native/tool.c", program);
    tool(project.program("cc").args(["-static", "native/tool.c", "-o", "native/tool"]));
    project.replace("third_party.toml", "script.steps = [", "script.steps = [[\"./tool\"], ");
    let run = project.run("deps").fails();
    run.says("outside: Permission denied")
        .says("connect: Permission denied")
        .never_says("own: ")
        .says("hint: a build writes only in its own folder");
    assert!(!outside.path().join("new").exists());
}

#[test]
fn a_refused_write_that_the_build_ignores_is_a_warning() {
    let project = scripted("cp build.sh [TOP]/etc/ || :", "");
    project
        .write("../etc/mine", "")
        .run("deps")
        .ok()
        .says("tried to write [TOP]/etc/build.sh, and went on without it");
    let project = scripted("python3 -I -c 'import sys; sys.path += [\"[TOP]\"]; import mine'", "");
    project.write("../mine.py", "").run("deps").ok().never_says("warning");
}

#[test]
fn a_file_of_the_machine_may_serve_as_a_lock() {
    let project = scripted("flock [TOP]/lock echo locked", "");
    project.write("../lock", "").run("deps").ok().never_says("warning");
    assert_eq!(printed(&project), "locked");
}

#[test]
fn a_jvm_is_not_blamed_for_its_own_state_and_does_not_see_the_others() {
    let project = scripted("javac Tool.java", "");
    tool(project.program("java").arg("--version"));
    project
        .write("native/Tool.java", "class Tool {}")
        .run("deps")
        .ok()
        .never_says("tried to write");
    assert!(!project.read(project.store()[0].join("entry.json")).contains("hsperfdata"));
    project.write("native/Tool.java", "class").run("deps").fails().never_says("tried to write");
}
