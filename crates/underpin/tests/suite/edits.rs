//! Commands that change the user's files, beside each other and beside an editor.

use crate::fixtures::caches::quick;
use crate::harness::{Project, Reply, Running, Server, wait_until};

/// Answers only once `go` lies beside the checkout.
fn gated_server(project: &Project) -> Server {
    let (archive, go) =
        (std::fs::read(quick("x", "").archive(project)).unwrap(), project.top.join("go"));
    Server::start(move |_| {
        wait_until("the test goes on", || go.exists());
        Reply::Body(archive.clone())
    })
}

#[test]
fn two_commands_and_an_editor_lose_nothing() {
    let project = Project::new();
    let server = gated_server(&project);
    let old = format!(
        "\u{feff}# One.\r\n# Two.\n[deps.c]\r\nversion = \"1\"\r\nurl = \"{}/c-{{version}}.tgz\"\r\nsha256 = \"{}\"\r\n",
        server.url,
        "0".repeat(64)
    );
    project.manifest(&old);
    let commands = [
        format!("add {}/a-1.0.tgz", server.url),
        format!("add {}/b-1.0.tgz", server.url),
        "update c 2".to_owned(),
    ];
    let running = commands.map(|command| Running::start(&mut project.command(&command), &project));
    wait_until("all have read the manifest", || server.requests().len() == 3);
    project.append("# Typed meanwhile.\r\n").write("../go", "");
    _ = running.map(Running::succeeds);
    let new = project.read("third_party.toml");
    assert!(
        new.starts_with("\u{feff}# One.\r\n# Two.\n[deps.c]\r\nversion = \"2\"\r\n"),
        "{new:?}"
    );
    for kept in ["[deps.a]\r\n", "[deps.b]\r\n", "# Typed meanwhile.\r\n"] {
        assert!(new.contains(kept), "{new:?}");
    }
}

#[test]
fn a_file_that_would_pass_the_size_limit_stays_as_it_is() {
    let (project, full) = (Project::new(), "#".repeat((16 << 20) - 20));
    quick("x", "").archive(&project);
    project.manifest(&full).run("add vendor/x-1.2.3.tar.gz").fails().error(
        "error: third_party.toml would be larger than the limit of 16 MiB, so nothing is written",
    );
    assert!(project.read("third_party.toml") == full);
}
