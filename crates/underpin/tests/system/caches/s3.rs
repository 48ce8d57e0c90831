//! Sharing builds through SeaweedFS, which checks each request's signature.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde_json::json;

use super::servers::{await_port, free_ports};
use crate::fixtures::caches::forget;
use crate::harness::{Project, Running, fingerprint, installed, wait_until};

const SECRET: &str = "hunter2";

/// Returns the server, which has the bucket `builds`, and its endpoint.
fn seaweed(home: &Project) -> (Running, String) {
    let identity = |name: &str, actions: &[&str]| json!({"name": name, "actions": actions, "credentials": [{"accessKey": name, "secretKey": SECRET}]});
    let identities = [
        identity("WRITERID", &["Admin", "Read", "List", "Write"]),
        identity("READERID", &["Read", "List"]),
    ];
    home.write("s3.json", json!({"identities": identities}).to_string());
    let mut command = home.program(installed("s3").join("weed"));
    command.args(
        "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
         -master.raftHashicorp -master.electionTimeout=1s -master.volumeSizeLimitMB=16 -volume.max=32 \
         -volume.minFreeSpace=0 -filer -filer.localSocket=filer.sock -s3 -s3.ip.bind=127.0.0.1 \
         -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0"
            .split_whitespace(),
    );
    // With the default of seven volumes, the first uploads wait for seconds.
    command.env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1");
    let ports: [u16; 8] = free_ports();
    for (part, pair) in ["s3", "master", "volume", "filer"].iter().zip(ports.chunks(2)) {
        command.arg(format!("-{part}.port={}", pair[0]));
        command.arg(format!("-{part}.port.grpc={}", pair[1]));
    }
    let mut server = Running::start(&mut command, home);
    await_port(&mut server, ports[0]);

    let address = format!("127.0.0.1:{}", ports[0]);
    let endpoint = format!("http://{address}");
    let bucket =
        Bucket::new(endpoint.parse().unwrap(), UrlStyle::Path, "builds", "us-east-1").unwrap();
    let (admin, hour) = (Credentials::new("WRITERID", SECRET), Duration::from_secs(3600));
    let puts = |url: &str, body: &str| {
        let mut stream = TcpStream::connect(&address).unwrap();
        let (target, length) = (&url[endpoint.len()..], body.len());
        let head = format!("Host: {address}\r\nContent-Length: {length}\r\nConnection: close");
        write!(stream, "PUT {target} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).is_ok() && answer.starts_with("HTTP/1.1 200")
    };
    wait_until("the bucket takes a file", || {
        puts(bucket.create_bucket(&admin).sign(hour).as_str(), "");
        puts(bucket.put_object(Some(&admin), "ready").sign(hour).as_str(), "yes")
    });
    (server, endpoint)
}

#[test]
fn a_writer_pushes_a_reader_restores_and_a_stranger_builds() {
    let home = Project::new();
    let (_server, endpoint) = seaweed(&home);
    let project = Project::demo("");
    project.write(project.top.join("home/.netrc"), "default login someone password else");
    let deps = |id: &str, secret: &str, flags: &str| {
        let mut command =
            project.command(&format!("deps -v --json --remote-cache s3://builds/team/a {flags}"));
        command.envs([
            ("AWS_ENDPOINT_URL", endpoint.as_str()),
            ("UNDERPIN_REMOTE_TIMEOUT", "120"),
            ("AWS_ACCESS_KEY_ID", id),
            ("AWS_SECRET_ACCESS_KEY", secret),
        ]);
        let run = project.finish(&mut command).ok();
        run.never_says(id).never_says(secret).never_says("X-Amz")
    };
    let stranger =
        deps("WRITERID", "hunter3", "--push").says("403 Forbidden (SignatureDoesNotMatch)");
    assert_eq!(stranger.last_dep().0, "built");
    deps("READERID", SECRET, "--push").says("pushing nothing more").says("s3:PutObject");
    deps("WRITERID", SECRET, "--push").says("pushed to s3://builds/team/a").never_says("warning");
    deps("WRITERID", SECRET, "--push").never_says("pushed");
    let expected = fingerprint(&project.prefix());

    forget(&project);
    std::fs::remove_dir_all(project.path("vendor")).unwrap();
    assert_eq!(deps("READERID", SECRET, "").last_dep().0, "restored");
    assert_eq!(fingerprint(&project.prefix()), expected);
    project.append("cflags = [\"-DOTHER\"]\n");
    assert_eq!(deps("READERID", SECRET, "").never_says("warning").last_dep().0, "built");
}
