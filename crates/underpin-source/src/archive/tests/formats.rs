//! Archives as the real tools write them, whole and damaged.

use std::os::unix::fs::MetadataExt;

use super::Scratch;
use crate::archive::describe;

const COMPRESSORS: [&str; 4] = ["gzip", "xz -1", "bzip2", "zstd"];

/// A small tree in `pkg`, with one file that spans several buffers.
fn source() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("mkdir -p pkg/src pkg/empty; cd pkg
        echo one > src/a.c; echo two > 'src/größe 字.c'; : > nothing
        seq 2000 > numbers; head -c 300000 /dev/zero >> numbers
        echo run > configure; chmod 700 configure; ln -s src/a.c link
        touch -h -d @1000000000 * src/* .; touch -d @1000000100 configure");
    scratch
}

#[track_caller]
fn round_trip(scratch: &Scratch, script: &str) {
    scratch.sh(&format!("rm -f archive; {script}"));
    scratch.unpack().expect(script);
    scratch.sh("diff -r --no-dereference pkg out");
    assert_eq!(scratch.mode("out/configure"), 0o755, "{script}");
    assert_eq!(scratch.mode("out/src/a.c"), 0o644, "{script}");
    assert_eq!(scratch.stat("out/configure").mtime(), 1_000_000_100);
    for name in ["out/src/a.c", "out/src", "out/link"] {
        assert_eq!(scratch.stat(name).mtime(), 1_000_000_000, "{script}: {name}");
    }
}

#[test]
fn every_tar_dialect() {
    let scratch = source();
    for format in ["v7", "oldgnu", "gnu", "ustar", "pax"] {
        round_trip(&scratch, &format!("tar --format={format} -cf archive pkg"));
    }
    round_trip(&scratch, "tar --label=disk1 -cf archive pkg");
}

#[test]
#[ignore = "needs xz, bzip2 and zstd"]
fn every_compressor_in_one_stream_or_several_with_padding() {
    let scratch = source();
    scratch.sh("tar -cf plain pkg");
    for tool in COMPRESSORS {
        round_trip(&scratch, &format!("{tool} < plain > archive"));
        let streams =
            format!("head -c 700 plain | {tool}; {tool} < /dev/null; tail -c +701 plain | {tool}");
        round_trip(&scratch, &format!("({streams}; head -c 1000 /dev/zero) > archive"));
    }
    round_trip(&scratch, r"(printf 'P*M\x18\x02\0\0\0hi'; zstd < plain) > archive");
}

#[test]
#[ignore = "needs zip"]
fn zip_in_its_variants() {
    let scratch = source();
    for flags in ["", "-0", "-fz"] {
        round_trip(&scratch, &format!("TZ=XXX-9 zip -qry {flags} a.zip pkg; mv a.zip archive"));
    }
    // Written to a pipe, an entry has its sizes after its data.
    scratch.sh("rm pkg/link; zip -qr - pkg | cat > archive");
    scratch.unpack().unwrap();
    scratch.sh("diff -r pkg out");
}

#[test]
#[ignore = "needs zip"]
fn a_zip_time_without_a_zone_is_read_as_utc() {
    let scratch = Scratch::new();
    scratch.sh("touch -d @951827696 leap; touch -d @1704067198 eve
        TZ=XXX-9 zip -qX a.zip leap eve; mv a.zip archive");
    scratch.unpack().unwrap();
    assert_eq!(scratch.stat("out/leap").mtime(), 951_827_696 + 9 * 3600);
    assert_eq!(scratch.stat("out/eve").mtime(), 1_704_067_198 + 9 * 3600);
}

#[test]
#[ignore = "needs git"]
fn git_archive_output() {
    let scratch = source();
    scratch.sh("rmdir pkg/empty; git init -q; git add pkg
        git -c user.name=a -c user.email=a@a.example commit -qm a");
    for format in ["tar", "tar.gz", "zip"] {
        scratch.sh(&format!("git archive --format={format} HEAD > archive"));
        scratch.unpack().unwrap();
        scratch.sh("diff -r --no-dereference pkg out; test -x out/configure");
    }
}

#[test]
fn only_a_single_root_folder_is_dropped() {
    let scratch = source();
    round_trip(&scratch, "tar -cf archive ./pkg");
    round_trip(&scratch, "tar -cf archive -C pkg .");
    scratch.sh("echo x > BZh9; tar -cf archive BZh9");
    scratch.unpack().unwrap();
    assert_eq!(scratch.read("out/BZh9"), "x\n");
    scratch.sh("tar -cf archive pkg/src/a.c");
    scratch.unpack().unwrap();
    assert_eq!(scratch.read("out/src/a.c"), "one\n");
}

#[test]
fn long_odd_and_linked_names() {
    let scratch = source();
    scratch.sh(r#"cd pkg; long=$(printf 'n%.0s' {1..150}); mkdir $long; echo x > $long/$long
        ln -s $long/$long soft; ln $long/$long hard; echo y > $'new\nline'; echo z > $'\xff'"#);
    for format in ["gnu", "pax"] {
        round_trip(&scratch, &format!("tar --format={format} -cf archive pkg pkg/hard"));
        assert_eq!(scratch.stat("out/hard").nlink(), 2);
    }
}

#[test]
fn modes_are_normalised() {
    let scratch = source();
    for mode in ["0", "a=rX", "7777"] {
        scratch.sh(&format!("tar --mode={mode} -cf archive pkg"));
        scratch.unpack().unwrap();
        assert_eq!([scratch.mode("out"), scratch.mode("out/src")], [0o755; 2]);
        let file = if mode == "7777" { 0o755 } else { 0o644 };
        assert_eq!(scratch.mode("out/src/a.c"), file);
    }
}

#[test]
fn fractions_of_a_second_and_times_before_1970_are_kept() {
    let scratch = Scratch::new();
    scratch.sh("touch -d @5.25 a; tar --format=pax -cf archive a");
    scratch.unpack().unwrap();
    assert_eq!(scratch.stat("out/a").mtime_nsec(), 250_000_000);
    scratch.sh("tar --format=gnu --mtime=@-60 -cf archive a");
    scratch.unpack().unwrap();
    assert_eq!(scratch.stat("out/a").mtime(), -60);
}

#[test]
#[ignore = "needs zip"]
fn sparse_files_pipes_and_encrypted_entries_are_refused_by_name() {
    let scratch = Scratch::new();
    scratch.sh("truncate -s 1M holes; echo x >> holes");
    for flags in ["-H gnu", "-H pax", "-H pax --sparse-version=0.0", "-H pax --sparse-version=0.1"]
    {
        scratch.sh(&format!("tar -S {flags} -cf archive holes"));
        scratch.refuses("holes` is a sparse file");
    }
    scratch.sh("mkfifo pipe; tar -cf archive pipe");
    scratch.refuses("entry `pipe` is a device or a named pipe");
    scratch.sh("zip -qP word a.zip holes; mv a.zip archive");
    scratch.refuses("entry `holes` is encrypted");
}

#[test]
#[ignore = "needs xz, bzip2, zstd and zip"]
fn a_cut_or_a_changed_byte_is_noticed() {
    let scratch = Scratch::new();
    scratch.sh("seq 1000 > a");
    let scripts = COMPRESSORS.map(|tool| format!("tar -c a | {tool} > whole"));
    for script in scripts.iter().map(String::as_str).chain(["zip -q a.zip a; mv a.zip whole"]) {
        scratch.sh(script);
        let whole = fs_err::read(scratch.path("whole")).unwrap();
        for length in [20, whole.len() / 2, whole.len() - 3] {
            fs_err::write(scratch.path("archive"), &whole[..length]).unwrap();
            scratch.refuses("damaged");
        }
        // A zip file ends with fields that no checksum covers.
        let checksum = (!script.starts_with("zip")).then_some(whole.len() - 2);
        for index in checksum.into_iter().chain([whole.len() / 2]) {
            let mut changed = whole.clone();
            changed[index] ^= 0x10;
            fs_err::write(scratch.path("archive"), changed).unwrap();
            scratch.unpack().expect_err(script);
        }
    }
    scratch.sh("(tar -cz a; echo some more bytes) > archive");
    scratch.refuses("damaged");
}

#[test]
fn a_damaged_plain_tar_is_noticed() {
    let scratch = Scratch::new();
    scratch.sh("echo a > a; echo b > b; tar -cf whole a b");
    for length in [513, 600, 1024, 1100, 2048] {
        scratch.sh(&format!("head -c {length} whole > archive"));
        scratch.refuses("cut short");
    }
    scratch.sh("cp whole archive; echo x | dd of=archive bs=1 seek=1030 conv=notrunc");
    scratch.refuses("checksum does not match");
    scratch.sh("dd if=/dev/zero of=archive seek=2 count=1 conv=notrunc");
    scratch.refuses("a tar header is blank");
}

#[test]
fn what_is_no_archive_is_called_what_it_is() {
    let scratch = Scratch::new();
    for (script, reason) in [
        (":", "not an archive but an empty file"),
        (r"printf '\xef\xbb\xbf\n<!DOCTYPE HTML>'", "not an archive but an HTML page"),
        ("echo '<!-- login --><html>' | gzip", "an HTML page, compressed"),
        ("echo version https://git-lfs.github.com/spec/v1", "a Git LFS pointer"),
        ("seq 1000", "not an archive of a known format"),
        ("seq 1000 | gzip", "holds no tar archive"),
        ("tar -czT /dev/null", "has no entries"),
    ] {
        scratch.sh(&format!("({script}) > archive"));
        scratch.refuses(reason);
    }
    assert_eq!(describe(b"--- a/index.html\n+<html>"), None);
}
