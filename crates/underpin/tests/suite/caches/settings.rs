//! The settings of a remote cache.

use crate::fixtures::caches::quick;
use crate::harness::{Project, Reply, Server};

#[test]
fn without_credentials_no_server_is_asked() {
    let server = Server::start(|_| Reply::Status(404));
    let project = Project::with(&quick("demo", ""), "");
    let deps = |flags: &str| {
        let mut command = project.command(&format!("deps --remote-cache s3://builds {flags}"));
        project.finish(command.env("AWS_ENDPOINT_URL", &server.url))
    };
    deps("--push").fails().error(
        "
        error: cannot push to s3://builds: AWS_ACCESS_KEY_ID is not set
        hint: s3:// needs AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, and AWS_REGION or AWS_ENDPOINT_URL",
    );
    deps("").ok().says("AWS_ACCESS_KEY_ID is not set").says("1 built");
    assert_eq!(server.requests(), Vec::<String>::new());
}

#[test]
fn wrong_settings_are_wrong_usage() {
    let project = Project::with(&quick("demo", ""), "");
    project.run("deps --push").exits(2).error(
        "
        error: --push needs a remote cache
        hint: name one with --remote-cache URL",
    );
    for (url, shown, why) in [
        (
            "ftp://ci:hunter2@127.0.0.1",
            "ftp://127.0.0.1/",
            "only http, https, s3 and file are supported",
        ),
        (
            "s3://ci:hunter2@bucket",
            "s3://bucket",
            "the endpoint and credentials of S3 come from the AWS_ variables",
        ),
        ("folder", "folder", "it is neither a URL nor a folder"),
    ] {
        let run = project.run(&format!("deps --remote-cache {url}")).exits(2);
        run.never_says("hunter").error(&format!(
            "
            error: `{shown}` is not a usable remote cache: {why}
            hint: write http://HOST/PATH, https://HOST/PATH, s3://BUCKET/PATH or a folder's absolute path"
        ));
    }
}
