//! Sharing builds and sources through nginx.

use super::servers::Nginx;
use crate::fixtures::caches::{built, children, entries, forget, quick};
use crate::harness::{Library, Project, Reply, Server, fingerprint, sha256};

#[test]
fn another_machine_restores_the_same_bytes_without_the_source() {
    let nginx = Nginx::start();
    let remote = format!("--remote-cache {}", nginx.url);
    let first = Project::demo("");
    first.append(&quick("user", "").pinned(&first)).append("needs = [\"demo\"]\n");
    assert!(built(&first, &remote));
    assert!(!nginx.requests().contains("PUT"));

    // What is already built is pushed too, once.
    assert_eq!(first.deps(&format!("{remote} --push")).0, "fresh");
    assert_eq!(nginx.requests().matches("PUT").count(), 10);
    first.deps(&format!("{remote} --push"));
    assert!(!nginx.requests().contains("PUT"));
    for blob in children(&nginx.path("cas")) {
        assert!(blob.ends_with(sha256(&blob)));
    }

    let second = Project::named("elsewhere", "other-cache");
    second.manifest(&first.read("third_party.toml"));
    let mut command = second.command("deps --json");
    let run = second.finish(command.env("UNDERPIN_REMOTE_CACHE", &nginx.url));
    let json = run.ok().never_says("warning").json();
    for dep in json["deps"].as_array().unwrap() {
        assert_eq!(dep["status"], "restored");
        assert!(nginx.path("ac").join(dep["key"].as_str().unwrap()).is_file());
    }
    assert_eq!(nginx.requests().lines().count(), 6);
    assert_eq!(fingerprint(&second.prefix()), fingerprint(&first.prefix()));
    assert_eq!(children(&second.cache.join("debug/.build-id")).len(), 1);

    assert_eq!(second.deps(&remote).0, "fresh");
    forget(&second);
    second.run(&format!("deps {remote} --offline")).fails();
    assert_eq!(nginx.requests(), "");
}

#[test]
fn sources_are_served_by_hash_and_a_bad_copy_is_replaced() {
    let nginx = Nginx::start();
    let project = Project::with(&quick("demo", ""), "");
    let archive = project.path("vendor/demo-1.2.3.tar.gz");
    let (bytes, hash) = (std::fs::read(&archive).unwrap(), sha256(&archive));
    let wrong = vec![b'x'; bytes.len()];
    let upstream = Server::start(move |_| Reply::Body(bytes.clone()));
    project.replace("third_party.toml", "vendor", &upstream.url);
    let local = format!("remote-cache = \"{}/team/\"\n", nginx.url);
    project.write("third_party.local.toml", local);

    project.run("fetch --push").ok();
    forget(&project);
    assert!(built(&project, ""));
    assert_eq!(upstream.requests().len(), 1);

    let copy = nginx.path("team/cas").join(&hash);
    std::fs::write(&copy, wrong).unwrap();
    forget(&project);
    project.run("fetch --push").ok().says("warning: skipped the remote cache");
    assert_eq!(sha256(&copy), hash);

    nginx.requests();
    forget(&project);
    project.run("fetch --remote-cache none").ok();
    assert_eq!(nginx.requests(), "");
}

#[test]
fn an_incremental_build_is_built_again_before_it_is_pushed() {
    let nginx = Nginx::start();
    let project = Project::demo("patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2"));
    project.run("deps").ok();
    project.write("fix.patch", Library::patch("1", "3"));
    project.run("deps").ok().says("recompile");

    let push = format!("deps --push --remote-cache {}", nginx.url);
    project.run(&push).ok().says("the cached build was incremental").says("configure");
    project.write("fix.patch", Library::patch("1", "4"));
    project.run(&push).ok().never_says("recompile");
    assert_eq!(entries(&nginx.path("ac")).len(), 2);
}

#[test]
fn logins_are_used_and_never_shown() {
    let nginx = Nginx::start();
    let project = Project::with(&quick("demo", ""), "");
    let with = |password: &str| {
        let url = nginx.url.replace("//", &format!("//ci:{password}@"));
        format!("deps -v --json --remote-cache {url}/private")
    };
    let refused = project.run(&(with("hunter3") + " --push")).ok();
    refused.says("401 Unauthorized").never_says("hunter");
    let pushed = project.run(&(with("hunter2") + " --push")).ok();
    pushed.says("pushed to").never_says("hunter");

    forget(&project);
    project.write(project.top.join("home/.netrc"), "machine 127.0.0.1 login ci password hunter2");
    assert!(!built(&project, &format!("--remote-cache {}/private", nginx.url)));
}

#[test]
fn a_server_that_takes_no_uploads_costs_one_warning() {
    let nginx = Nginx::start();
    let project = Project::with(&quick("demo", ""), "");
    let run = project.run(&format!("deps --push --remote-cache {}/frozen", nginx.url));
    let run = run.ok().says("pushing nothing more to the remote cache").says("405");
    assert_eq!(run.stderr.matches("warning").count(), 1);
    assert_eq!(nginx.requests().matches("PUT").count(), 1);
}
