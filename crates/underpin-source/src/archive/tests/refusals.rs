//! Hand-built archives that leave the tree or go past a limit.

use std::io::Write;

use tar::{EntryType, Header};

use super::Scratch;
use crate::archive::limits::Budget;
use crate::archive::{MAX_BYTES, unpack_within};

fn header(kind: u8, name: &str, target: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(target).unwrap();
    header.set_entry_type(EntryType::new(kind));
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn with_data(kind: u8, name: &str, data: &str) -> Vec<u8> {
    let mut entry = header(kind, name, "", data.len() as u64);
    entry.extend(data.bytes());
    entry.resize(entry.len().next_multiple_of(512), 0);
    entry
}

fn file(name: &str) -> Vec<u8> {
    with_data(b'0', name, "data")
}

fn soft(name: &str, target: &str) -> Vec<u8> {
    header(b'2', name, target, 0)
}

fn hard(name: &str, target: &str) -> Vec<u8> {
    header(b'1', name, target, 0)
}

fn tar_of(entries: &[Vec<u8>]) -> Scratch {
    let scratch = Scratch::new();
    fs_err::write(scratch.path("victim"), "safe").unwrap();
    fs_err::write(scratch.path("archive"), [entries.concat(), vec![0; 1024]].concat()).unwrap();
    scratch
}

#[track_caller]
fn refused(entries: &[Vec<u8>], reason: &str) {
    let scratch = tar_of(entries);
    scratch.refuses(reason);
    assert_eq!(scratch.read("victim"), "safe");
    assert_eq!(fs_err::read_dir(scratch.path("")).unwrap().count(), 2);
}

#[test]
fn names_that_leave_the_tree() {
    refused(&[file("../../victim")], "entry `../../victim`: its path leaves the tree");
    refused(&[file("a/../../../victim")], "leaves the tree");
    refused(&[with_data(b'L', "x", "../../victim\0"), file("a")], "leaves the tree");
    refused(&[with_data(b'x', "x", "21 path=../../victim\n"), file("a")], "leaves the tree");
    refused(&[file("../\x1b[2J")], r"`../\u{1b}[2J`");
    refused(&[file(".")], "it has no name");

    let elsewhere = Scratch::new();
    let absolute = elsewhere.path("new");
    refused(&[with_data(b'L', "x", absolute.to_str().unwrap()), file("a")], "leaves the tree");
    assert!(!absolute.exists());
}

#[test]
fn writing_through_a_link() {
    let through = "entry `up/victim`: its path goes through the link `up`";
    refused(&[soft("up", "../.."), file("up/victim")], through);
    refused(&[soft("up", "../.."), header(b'5', "up", "", 0)], "through the link");
    refused(&[file("d/a"), soft("d", "../.."), file("d/victim")], "made it a folder");
    refused(&[file("a"), file("a/b")], "`a` is both a file and a folder");
}

#[test]
fn a_later_entry_replaces_a_link_and_not_its_target() {
    let scratch = tar_of(&[
        soft("a", "../../victim"),
        file("a"),
        hard("b", "a"),
        with_data(b'0', "b", "new"),
    ]);
    scratch.unpack().unwrap();
    assert_eq!(
        ["victim", "out/a", "out/b"].map(|name| scratch.read(name)),
        ["safe", "data", "new"]
    );
}

#[test]
fn hard_links_that_leave_the_tree() {
    refused(&[hard("a", "../../victim")], "entry `a`: it is a hard link to `../../victim`");
    refused(&[soft("up", "../.."), hard("a", "up/victim")], "not an earlier file");
    refused(&[hard("a", "absent")], "not an earlier file");
    refused(&[soft("d/up", ".."), hard("up", "d/up")], "entry `up`: it is a link to `..`");
}

#[test]
fn symbolic_links_that_leave_the_tree() {
    refused(&[soft("a", "/absent")], "entry `a`: it is a link to `/absent`, which is outside");
    refused(&[soft("pkg/a", "../pkg/b")], "entry `pkg/a`");
    refused(&[soft("a", "absent/../..")], "entry `a`");
    refused(&[soft("a", "d/up/.."), soft("d/up", "..")], "entry `a`");
    refused(&[soft("a", "b/.."), soft("b", "c"), soft("c", ".")], "entry `a`");
}

#[test]
fn links_that_dangle_or_loop_inside_the_tree_are_kept() {
    let entries =
        [soft("a", "absent"), soft("loop", "loop"), soft("d/up", ".."), soft("b", "d/up/d/../a")];
    tar_of(&entries).unpack().unwrap();
}

#[test]
fn pax_records_are_framed_by_their_length() {
    let records = with_data(b'x', "x", "19 comment=a\nb=c\nd\n10 size=4\n");
    let mut entry = file("a");
    entry[..512].copy_from_slice(&header(b'0', "a", "", 0));
    let scratch = tar_of(&[records, entry]);
    scratch.unpack().unwrap();
    assert_eq!(scratch.read("out/a"), "data");
    for malformed in ["99 path=a\n", "0 a=b\n", "10 size=x\n"] {
        refused(&[with_data(b'x', "x", malformed), file("a")], "malformed");
    }
}

#[test]
#[ignore = "needs zip"]
fn zip_entries_get_the_same_checks() {
    let zip_of = |name: &str, system| {
        let scratch = Scratch::new();
        let mut zip = zip::ZipWriter::new(fs_err::File::create(scratch.path("archive")).unwrap());
        zip.start_file(name, zip::write::SimpleFileOptions::default().system(system)).unwrap();
        zip.write_all(b"data").unwrap();
        zip.finish().unwrap();
        scratch
    };
    zip_of("../../a", zip::System::Unix).refuses("leaves the tree");
    zip_of(r"..\..\a", zip::System::Dos).refuses("leaves the tree");
    let scratch = zip_of(r"pkg\src\a", zip::System::Dos);
    scratch.unpack().unwrap();
    assert_eq!(scratch.read("out/src/a"), "data");
    scratch.sh("ln -s .. up; zip -qy a.zip up; mv a.zip archive");
    scratch.refuses("outside the tree");
}

#[test]
fn stated_sizes_past_a_limit_are_refused_unread() {
    refused(&[header(b'0', "a", "", 33 << 30)], "more than the limit of 32 GiB");
    refused(&[header(b'0', "a", "", u64::MAX)], "more than the limit of 32 GiB");
    for kind in *b"LKxg" {
        refused(&[header(kind, "a", "", 1 << 30)], "over the limit of 1 MiB");
    }
    let scratch = Scratch::new();
    scratch.sh(&format!("truncate -s {} archive", MAX_BYTES + 1));
    scratch.refuses("larger than the limit of 8 GiB");
}

#[test]
#[ignore = "needs xz and zstd"]
fn large_decoder_windows_are_refused() {
    let scratch = Scratch::new();
    for tool in ["xz --lzma2=dict=192MiB,mf=hc3", "zstd --long=28"] {
        scratch.sh(&format!("echo a > a; tar -c a | {tool} > archive"));
        scratch.refuses("window over the limit of 128 MiB");
    }
}

#[test]
#[ignore = "needs zip"]
fn bytes_and_entries_add_up_and_implied_folders_count() {
    let scratch = Scratch::new();
    scratch.sh(
        "mkdir -p d/e; echo 123 | tee d/a d/e/b; tar -cf tar d/a d/e/b; zip -q a.zip d/a d/e/b",
    );
    for name in ["tar", "a.zip"] {
        let unpack = |bytes, entries| {
            let dest = scratch.path(&format!("{name}.out"));
            unpack_within(Budget { bytes, entries }, &scratch.path(name), &dest, None)
        };
        assert!(unpack(7, 4).unwrap_err().headline().contains("GiB"));
        assert!(unpack(8, 3).unwrap_err().headline().contains("entries"));
        unpack(8, 4).unwrap();
    }
}
