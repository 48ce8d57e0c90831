//! Downloads judged by strace and by an OpenSSL server.

use crate::fixtures::downloads::Upstream;
use crate::harness::{Running, tool, wait_until};

#[test]
fn offline_opens_no_socket() {
    let upstream = Upstream::new();
    let server = upstream.serve();
    let project = upstream.at(&[&format!("{}/good.tar.gz", server.url)]);
    let mut strace = project.program("strace");
    strace.args([
        "-f",
        "-e",
        "trace=socket,connect",
        "-o",
        "trace",
        crate::harness::UNDERPIN,
        "deps",
        "--offline",
        "--mirror",
        &server.url,
    ]);
    project.finish(&mut strace).fails().error("
        error: demo 1.2.3: cannot get good.tar.gz
          expected SHA-256 [..]
          tried http://127.0.0.1:[..]/good.tar.gz: not tried, because of --offline
          tried http://127.0.0.1:[..]/[..]: not tried, because of --offline
          tried http://127.0.0.1:[..]/good.tar.gz: not tried, because of --offline
        hint: put the file, under any name, in a mirror folder such as [ROOT]/mirror, and name that with --mirror");
    assert!(!project.read("trace").contains("socket(") && server.requests().is_empty());
}

#[test]
fn https_trusts_only_known_roots_and_those_in_ssl_cert_file() {
    let upstream = Upstream::new();
    let project = &upstream.project;
    let script = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=ca &&
        openssl req -x509 $key -keyout key.pem -out cert.pem -subj /CN=leaf -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    tool(project.program("sh").args(["-c", script]).current_dir(&project.top));
    let mut openssl = project.program("openssl");
    openssl
        .args("s_server -WWW -accept 127.0.0.1:0 -cert cert.pem -key key.pem".split(' '))
        .current_dir(&project.top);
    let server = Running::start(&mut openssl, project);
    wait_until("the server listens", || server.output().contains("ACCEPT 127"));
    let address = server.output().split("ACCEPT ").nth(1).unwrap().trim().to_owned();

    upstream
        .at(&[&format!("https://{address}/upstream.tar.gz")])
        .run("fetch")
        .fails()
        .error("
            error: demo 1.2.3: cannot get upstream.tar.gz
              expected SHA-256 [..]
              tried https://127.0.0.1:[..]/upstream.tar.gz: the server's certificate is from an unknown authority
              hint: install the system's CA certificates, or name your own in SSL_CERT_FILE
            hint: put the file, under any name, in a mirror folder such as [ROOT]/mirror, and name that with --mirror");
    project.finish(project.command("fetch").env("SSL_CERT_FILE", project.top.join("ca.pem"))).ok();
}
