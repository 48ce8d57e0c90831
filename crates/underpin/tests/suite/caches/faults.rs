//! Servers that work, but not for every request.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::fixtures::caches::{forget, quick};
use crate::harness::{Project, Reply, Request, Run, Server};

/// Stores what is put. `rule` can answer in its place, and sees what is stored at the request's path.
fn store(
    rule: impl Fn(&Request, Option<&Vec<u8>>) -> Option<Reply> + Send + Sync + 'static,
) -> Server {
    let objects = Mutex::new(BTreeMap::new());
    Server::handling(move |request| {
        let (mut objects, path) =
            (objects.lock().unwrap(), request.target.split('?').next().unwrap());
        rule(&request, objects.get(path)).unwrap_or_else(|| match objects.get(path) {
            _ if request.method == "PUT" => {
                objects.insert(path.to_owned(), request.body);
                Reply::Status(200)
            }
            Some(bytes) => Reply::Body(bytes.clone()),
            None => Reply::S3(404, "NoSuchKey"),
        })
    })
}

fn with_s3(project: &Project, server: &Server, arguments: &str) -> Run {
    let mut command = project.command(&format!("{arguments} --remote-cache s3://builds"));
    command.env("AWS_ENDPOINT_URL", &server.url);
    command.envs([("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "hunter2")]);
    project.finish(&mut command).never_says("hunter2")
}

#[test]
fn every_request_survives_a_fault_that_passes() {
    let count = AtomicUsize::new(0);
    let server =
        store(move |request, stored| match (count.fetch_add(1, Ordering::SeqCst), stored) {
            (turn, _) if turn % 2 == 1 => None,
            (_, Some(bytes)) if request.method == "GET" => Some(Reply::CutShort(bytes.clone())),
            (turn, _) if request.method == "PUT" && turn % 4 == 0 => {
                Some(Reply::S3(400, "RequestTimeout"))
            }
            _ if request.method == "PUT" => Some(Reply::Status(507)),
            _ => Some(Reply::S3(503, "SlowDown")),
        });
    let project = Project::with(&quick("demo", ""), "");
    with_s3(&project, &server, "deps --push").ok().says("pushed to").never_says("warning");
    forget(&project);
    with_s3(&project, &server, "deps").ok().says("1 restored").never_says("warning");
}

#[test]
fn a_refused_upload_costs_only_its_entry() {
    for status in [400, 403, 507] {
        let server =
            store(move |request, _| (request.body.len() > 20_000).then_some(Reply::Status(status)));
        let project = Project::new();
        // The archive stays small, and the entry does not.
        let large = quick(
            "large",
            "string(RANDOM LENGTH 60000 RANDOM_SEED 1 noise)\nfile(WRITE LICENSE ${noise})",
        );
        project.manifest(&(large.pinned(&project) + &quick("small", "").pinned(&project)));
        let deps = format!("deps --remote-cache {}", server.url);
        let run = project.run(&format!("{deps} --push")).ok();
        let run = run.says(&format!("warning: large 1.2.3: cannot push: {status}"));
        assert_eq!(run.stderr.matches("warning").count(), 1, "{}", run.stderr);
        forget(&project);
        project.run(&deps).ok().says("1 built, 1 restored");
    }
}

#[test]
fn an_entry_that_cannot_be_read_costs_only_itself() {
    let project = Project::new();
    project.manifest(&["one", "two"].map(|name| quick(name, "").pinned(&project)).concat());
    let key =
        project.run("explain --json").ok().json()["deps"][0]["key"].as_str().unwrap().to_owned();
    let server = store(move |request, stored| {
        (stored.is_some() && request.target.contains(&key)).then_some(Reply::Status(500))
    });
    let deps = format!("deps -j1 --remote-cache {}", server.url);
    project.run(&format!("{deps} --push")).ok();
    forget(&project);
    let run = project.run(&deps).ok().says("1 built, 1 restored");
    run.says("one 1.2.3: skipped the remote cache's entry: 500").never_says("going on without");
}

#[test]
fn s3_is_usable_without_the_permission_to_list() {
    let server = store(|request, stored| {
        (request.method != "PUT" && stored.is_none()).then_some(Reply::S3(403, "AccessDenied"))
    });
    let project = Project::with(&quick("demo", ""), "");
    with_s3(&project, &server, "doctor").fails().prints("s3:ListBucket");
    let run =
        with_s3(&project, &server, "deps --push").ok().says("s3:ListBucket").says("pushed to");
    assert_eq!(run.stderr.matches("warning").count(), 1, "{}", run.stderr);
    forget(&project);
    with_s3(&project, &server, "deps").ok().says("1 restored").never_says("warning");
}

#[test]
fn the_code_of_s3_is_shown_with_its_remedy() {
    let project = Project::with(&quick("demo", ""), "");
    for (status, code, remedy) in [
        (404, "NoSuchBucket", "check the bucket's name"),
        (400, "ExpiredToken", "get new credentials"),
        (400, "AuthorizationQueryParametersError", "set AWS_REGION"),
        (403, "SignatureDoesNotMatch", "check AWS_ACCESS_KEY_ID"),
    ] {
        let server = Server::start(move |_| Reply::S3(status, code));
        with_s3(&project, &server, "doctor").fails().prints(code).prints(remedy);
        let run = with_s3(&project, &server, "fetch --push").ok().says(code).says(remedy);
        assert_eq!(run.stderr.matches("warning").count(), 1, "{}", run.stderr);
    }
}

#[test]
fn doctor_proves_a_read_and_on_request_a_write() {
    let project = Project::with(&quick("demo", ""), "");
    let good = store(|_, _| None);
    with_s3(&project, &good, "doctor").ok().prints("s3://builds can be read");
    assert!(good.requests().iter().all(|request| request.starts_with("GET")));
    with_s3(&project, &good, "doctor --push").ok().prints("stores a file and gives it back");

    let on_put =
        |reply: fn() -> Reply| store(move |request, _| (request.method == "PUT").then(reply));
    let read_only = on_put(|| Reply::S3(403, "AccessDenied"));
    with_s3(&project, &read_only, "doctor").ok();
    with_s3(&project, &read_only, "doctor --push")
        .fails()
        .prints("cannot write")
        .prints("s3:PutObject");
    let forgetful = on_put(|| Reply::Status(200));
    with_s3(&project, &forgetful, "doctor --push").fails().prints("then does not have it");
    let only_blobs = store(|request, _| {
        (request.method == "PUT" && request.target.contains("/ac/"))
            .then_some(Reply::S3(403, "AccessDenied"))
    });
    with_s3(&project, &only_blobs, "doctor --push").fails().prints("cannot write in ac/");
    let login = Server::start(|_| Reply::Body(b"<html>Sign in</html>".to_vec()));
    with_s3(&project, &login, "doctor").fails().prints("other content than was asked for");
}
