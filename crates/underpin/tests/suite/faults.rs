//! Runs side by side, and damage to the prefix or the store.

use std::fs;
use std::path::Path;

use crate::fixtures::faults::{gated, started};
use crate::harness::{Project, Running, fingerprint, tool, wait_until};

#[test]
fn runs_side_by_side_build_once_and_say_whom_they_wait_for() {
    let project = Project::new();
    project.manifest(&gated(&project).pinned(&project));
    let first = Running::start(&mut project.command("deps"), &project);
    wait_until("the build runs", || !started(&project).is_empty());
    let same_checkout = Running::start(&mut project.command("deps"), &project);
    let same_cache = Running::start(&mut project.command("deps --prefix other"), &project);
    let holder = format!("waiting for process {} in {}", first.child.id(), project.root.display());
    wait_until("both wait", || {
        same_checkout.output().contains(&holder) && same_cache.output().contains(&holder)
    });
    project.write("../go", "");
    assert!(first.succeeds().contains("1 built"));
    assert!(same_checkout.succeeds().contains("up to date"));
    assert!(same_cache.succeeds().contains("1 restored"));
    assert_eq!(started(&project).len(), 1);
}

#[test]
fn damage_to_the_prefix_or_the_store_is_noticed_and_mended() {
    let project = Project::demo("");
    project.run("deps").ok();
    let good = fingerprint(&project.prefix());
    let flip = "cp -p lib/libdemo.so.1.2.3 /$TMPDIR/old; printf X | dd of=lib/libdemo.so.1.2.3 bs=1 seek=2000 conv=notrunc; touch -r $TMPDIR/old lib/libdemo.so.1.2.3";
    let damage = |folder: &Path, script: &str| {
        tool(project.program("sh").args(["-ec", script]).current_dir(folder))
    };
    for script in [
        flip,
        "rm include/demo/demo.h",
        "ln -sf elsewhere lib/libdemo.so",
        "echo { >.underpin/receipt.json",
        "rm .underpin/link/demo",
    ] {
        project.run("deps").ok().says("up to date");
        damage(&project.prefix(), script);
        project.run("deps").ok().says("0 built");
        assert_eq!(fingerprint(&project.prefix()), good, "{script}");
    }
    for script in
        [&format!("cd tree; {flip}"), "sed -i s/dylib/static/ entry.json", "rm -r debug/.build-id"]
    {
        damage(&project.store()[0], script);
        fs::remove_dir_all(project.prefix()).unwrap();
        let (status, reason) = project.deps("");
        assert!(
            status == "built" && reason.contains("was damaged in the cache"),
            "{script}: {reason}"
        );
        assert_eq!(fingerprint(&project.prefix()), good, "{script}");
    }
}
