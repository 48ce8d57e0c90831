//! What the release pushed to a remote cache, and the keys that it signed with.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use ring::signature::Ed25519KeyPair;
use serde_json::Value;

use crate::fixtures::released::{self, Release, sha256};
use crate::harness::{Project, Reply, Server};

fn signature(key: &str, blob: &str) -> String {
    let secret = released::file("keys", "ci.key").content;
    let seed = hex::decode(secret.trim().strip_prefix("underpin-secret-v1:").unwrap()).unwrap();
    let pair = Ed25519KeyPair::from_seed_unchecked(&seed).unwrap();
    hex::encode(pair.sign(format!("underpin-entry-v1.tar.gz\n{key}\n{blob}\n").as_bytes()))
}

/// Changes the key in a blob's record. That keeps its length, so the tar headers stay as they are.
fn with_key(blob: &[u8], old_key: &str, key: &str) -> Vec<u8> {
    let mut tar = Vec::new();
    GzDecoder::new(blob).read_to_end(&mut tar).unwrap();
    let tar = String::from_utf8(tar).unwrap();
    let record = tar[512..].split('\0').next().unwrap();
    let tar = tar.replace(record, &released::seal(&record.replace(old_key, key)));
    let mut blob = GzEncoder::new(Vec::new(), Compression::default());
    blob.write_all(tar.as_bytes()).unwrap();
    blob.finish().unwrap()
}

/// Serves the stored sources, and the entry of `words` under today's key, at `/signed` and `/unsigned`.
pub fn serve(release: &Release) -> Server {
    serve_from("remote-with-reads", release)
}

fn serve_from(fixture: &str, release: &Release) -> Server {
    let pointer = released::file(fixture, "signed/ac/");
    let old_key = pointer.path.rsplit('/').next().unwrap();
    let json: Value = serde_json::from_str(&pointer.content).unwrap();
    let old_hash = json["outputFiles"][0]["digest"]["hash"].as_str().unwrap();
    let (old_blob, old_signature) =
        (released::file(fixture, old_hash).bytes(), signature(old_key, old_hash));
    assert!(pointer.content.contains(&old_signature), "this test must sign as the release did");

    let key = &release.keys[old_key];
    let blob = with_key(&old_blob, old_key, key);
    let hash = sha256(&blob);
    let mut objects: BTreeMap<String, Vec<u8>> = BTreeMap::new();
    for file in released::files(fixture) {
        let mut bytes = file.bytes();
        if file.path.contains("/ac/") {
            let text = file.content.replace(old_hash, &hash);
            let text = text.replace(&old_signature, &signature(key, &hash));
            let [old_size, size] = [&old_blob, &blob].map(|blob| format!("\"{}\"", blob.len()));
            bytes = text.replace(&old_size, &size).into_bytes();
        }
        objects.insert(format!("/{}", file.path.replace(old_key, key)), bytes);
    }
    for folder in ["signed", "unsigned"] {
        objects.insert(format!("/{folder}/cas/{hash}"), blob.clone());
    }
    Server::start(move |path| objects.get(path).cloned().map_or(Reply::Status(404), Reply::Body))
}

/// A public key that has signed nothing.
pub fn stranger(project: &Project) -> String {
    project.run("cache keygen stranger.key").ok().stdout.trim().to_owned()
}

#[test]
fn entries_are_restored() {
    let trusting = format!("signed --trusted-key {}", released::public_key());
    for place in ["unsigned", "signed", &trusting] {
        let release = Release::new();
        let (server, project) = (serve(&release), release.project);
        let (status, _) = project.deps(&format!("words --remote-cache {}/{place}", server.url));
        assert_eq!(status, "restored", "from {place}");
        assert_eq!(project.read(project.prefix().join("bin/hello")), "#!/bin/sh\necho hello\n");
    }
}

#[test]
fn an_entry_with_no_record_of_its_reads_is_built_again() {
    let release = Release::new();
    let server = serve_from("remote", &release);
    let run =
        release.project.run(&format!("deps words --json --remote-cache {}/signed", server.url));
    assert_eq!(run.ok().says("no record of what it read").last_dep().0, "built");
}

#[test]
fn a_secret_key_still_belongs_to_its_public_key() {
    let release = Release::new().with("keys");
    let (server, project) = (serve(&release), release.project);
    let flags =
        format!("words --remote-cache {}/signed --trusted-key {}", server.url, stranger(&project));
    // A run that pushes trusts its own key.
    assert_eq!(project.deps(&format!("{flags} --push --signing-key ci.key")).0, "restored");
    project.run("clean").ok();
    project.run(&format!("explain {flags}")).ok().prints("no trusted key signed");
}

#[test]
fn sources_are_downloaded() {
    let release = Release::new();
    release
        .project
        .run(&format!("fetch --remote-cache {}/signed", serve_from("remote", &release).url))
        .ok();
}
