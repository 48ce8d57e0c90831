//! Each environment variable of the release still has its effect.

use super::remote;
use crate::fixtures::released::{self, Release};
use crate::harness::{Project, Reply, Run, Server, triple};

fn run(project: &Project, arguments: &str, variables: &[(&str, &str)]) -> Run {
    project.finish(project.command(arguments).envs(variables.iter().copied()))
}

#[test]
fn variables_name_folders() {
    let project = released::project(&["checkout", "mirror"]);
    let (place, unset) = (project.top.join("place"), ("UNDERPIN_CACHE_DIR", ""));
    let place = place.to_str().unwrap();
    let own = format!("/third_party/{}", triple());
    for (variable, command, field, below) in [
        ("UNDERPIN_CACHE_DIR", "cache info", "folder", ""),
        ("XDG_CACHE_HOME", "cache info", "folder", "/underpin"),
        ("HOME", "cache info", "folder", "/.cache/underpin"),
        ("UNDERPIN_PREFIX", "explain kit", "prefix", ""),
        ("CARGO_TARGET_DIR", "explain kit", "prefix", &own),
        ("CARGO_BUILD_TARGET_DIR", "explain kit", "prefix", &own),
    ] {
        let output = run(&project, &format!("{command} --json"), &[unset, (variable, place)]);
        assert_eq!(output.ok().json()[field], format!("{place}{below}"), "{variable}");
    }
    run(&project, "fetch --offline", &[("UNDERPIN_MIRROR", "mirror")]).ok();
}

#[test]
fn variables_choose_tools_and_the_time() {
    let project = released::project(&["checkout", "mirror"]);
    let other = ["x86_64", "aarch64"].into_iter().find(|arch| *arch != std::env::consts::ARCH);
    let cross = format!("--target {}-unknown-linux-gnu", other.unwrap());
    let own = triple().replace('-', "_");
    for (variable, flags) in [
        ("CC", ""),
        ("CXX", ""),
        (&format!("CC_{own}"), ""),
        (&format!("CXX_{own}"), ""),
        ("TARGET_CC", &cross),
        ("UNDERPIN_LAUNCHER", ""),
    ] {
        let arguments = format!("deps demo --mirror mirror {flags}");
        run(&project, &arguments, &[(variable, "no-such-tool")]).fails().says("no-such-tool");
    }
    run(&project, "explain demo", &[("SOURCE_DATE_EPOCH", "1234567890")]).ok().prints("1234567890");
}

#[test]
fn variables_set_up_a_remote_cache() {
    let release = Release::new();
    let (server, project) = (remote::serve(&release), release.project);
    let (url, secret) =
        (format!("{}/signed", server.url), released::file("keys", "ci.key").content);
    let (cache, stranger) = (("UNDERPIN_REMOTE_CACHE", url.as_str()), remote::stranger(&project));
    let untrusting = ("UNDERPIN_TRUSTED_KEYS", stranger.as_str());

    let signing = [("UNDERPIN_SIGNING_KEY", secret.as_str()), ("UNDERPIN_REMOTE_TOKEN", "token")];
    let output =
        run(&project, "deps words --push --json", &[[cache, untrusting], signing].concat());
    assert_eq!(output.ok().last_dep().0, "restored");
    assert!(server.requests()[0].contains("Bearer token"));

    project.run("clean").ok();
    run(&project, "explain words", &[cache, untrusting]).ok().prints("no trusted key signed");
    let both = format!("{stranger},{}", released::public_key());
    let trusting = ("UNDERPIN_TRUSTED_KEYS", both.as_str());
    run(&project, "explain words", &[cache, trusting]).ok().prints("would be restored");
    run(&project, "fetch", &[cache, ("UNDERPIN_REMOTE_TIMEOUT", "never")]).fails().says("`never`");
}

/// The first request that `fetch` sends. `URL` stands for a server that has nothing.
fn first_request(project: &Project, flags: &str, variables: &[(&str, &str)]) -> String {
    let server = Server::start(|_| Reply::Status(404));
    let mut command = project.command(&format!("fetch {}", flags.replace("URL", &server.url)));
    command.envs(variables.iter().map(|(name, value)| (name, value.replace("URL", &server.url))));
    project.finish(&mut command).fails();
    server.requests().first().cloned().unwrap_or_default()
}

#[test]
fn variables_set_up_s3() {
    let project = released::project(&["checkout"]);
    for (endpoint, region) in
        [("AWS_ENDPOINT_URL", "AWS_REGION"), ("AWS_ENDPOINT_URL_S3", "AWS_DEFAULT_REGION")]
    {
        let variables = [
            (endpoint, "URL"),
            (region, "the-region"),
            ("AWS_ACCESS_KEY_ID", "the-id"),
            ("AWS_SECRET_ACCESS_KEY", "the-secret"),
            ("AWS_SESSION_TOKEN", "the-token"),
        ];
        let request = first_request(&project, "--remote-cache s3://bucket/team", &variables);
        for part in ["/bucket/team/cas/", "the-region", "the-id", "the-token"] {
            assert!(request.contains(part), "no `{part}` in {request}");
        }
    }
}

#[test]
fn variables_set_up_downloads() {
    let project = released::project(&["checkout"]);
    project.write("logins", "default login user password secret\n");
    let request = first_request(&project, "--mirror URL", &[("NETRC", "logins")]);
    assert!(request.contains("Basic dXNlcjpzZWNyZXQ="), "{request}");

    // A proxy is asked for the whole URL, and a server for the path.
    for proxy in ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"] {
        let request = first_request(&project, "--mirror URL", &[(proxy, "URL")]);
        assert!(request.starts_with("GET http://"), "{proxy}: {request}");
    }
    for direct in ["NO_PROXY", "no_proxy"] {
        let variables = [("HTTP_PROXY", "URL"), (direct, "127.0.0.1")];
        let request = first_request(&project, "--mirror URL", &variables);
        assert!(request.starts_with("GET /"), "{direct}: {request}");
    }
}
