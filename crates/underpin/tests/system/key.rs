//! How Debian's compilers and tools enter the key.

use crate::fixtures::key::{built, explained};
use crate::harness::installed;

#[test]
fn the_tools_count_by_what_they_are_and_not_by_their_names() {
    let project = built();
    let with = |name: &str, value: &str| {
        explained(&project, project.command("explain --json").env(name, value))
    };
    std::os::unix::fs::symlink("/usr/bin/gcc", project.top.join("my-compiler")).unwrap();
    assert_eq!(with("CC", "gcc"), "up to date");
    assert_eq!(with("CC", "../my-compiler"), "up to date");
    assert!(with("CC", "gcc -fwrapv").starts_with("C compiler changed"));
    assert!(with("CXX", "g++ -fwrapv").starts_with("C++ compiler changed"));
    assert_eq!(with("SOURCE_DATE_EPOCH", "5"), "SOURCE_DATE_EPOCH changed: 315532800 -> 5");
    assert!(
        with("PATH", &format!("{}:/usr/bin", installed("new-cmake").display()))
            .starts_with("cmake changed: cmake version 3.")
    );
    let cross = format!(
        "explain --json --target aarch64-unknown-linux-gnu --prefix {}",
        project.prefix().display()
    );
    assert!(
        explained(&project, &mut project.command(&cross))
            .contains("target changed: x86_64-unknown-linux-gnu -> aarch64")
    );

    // Each of these keeps its name and its version text.
    let path = format!("{}/bin:/usr/bin", project.top.display());
    for (program, input) in [
        ("cc", "C compiler"),
        ("ld", "linker"),
        ("as", "binutils"),
        ("strip", "binutils"),
        ("cmake", "cmake"),
    ] {
        assert_eq!(with("PATH", &path), "up to date");
        let wrapper =
            project.script(format!("../bin/{program}"), &format!("exec /usr/bin/{program} \"$@\""));
        assert!(
            with("PATH", &path).starts_with(&format!("{input} changed")),
            "{program}: {}",
            with("PATH", &path)
        );
        std::fs::remove_file(wrapper).unwrap();
    }
}
