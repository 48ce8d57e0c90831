//! Knows the messages of build tools for which the manifest, or a package to install, is the cure.

use crate::wrapper::HINT;

/// What CMake says when a program is missing, and the package that has it.
const MISSING_TOOLS: [(&str, &str); 10] = [
    ("Unknown compiler(s)", "g++"),
    ("pkg-config script could not be found", "pkg-config"),
    ("No CMAKE_CXX_COMPILER could be found", "g++"),
    ("CMAKE_CXX_COMPILER not set", "g++"),
    ("Could NOT find PkgConfig", "pkg-config"),
    ("pkg-config tool not found", "pkg-config"),
    ("Could NOT find Python", "python3"),
    ("Could NOT find Perl", "perl"),
    ("Could NOT find BISON", "bison"),
    ("Could NOT find FLEX", "flex"),
];

const DOWNLOAD: &str = "builds must not download: add what it wanted as a dependency, with `url` and `sha256`, \
    and list that in `needs`; or turn the feature off in `{options}`";
const LIBRARY: &str = "if it lacks a library, list one that is built here in `needs`, allow the host's in \
    `system-libs`, or turn the feature off in `{options}`";
const PROGRAM: &str = "if it lacks a program, install that, list a dependency that has it in `tools`, or turn \
    the feature off in `{options}`";

/// Each with its signs. `{options}` stands for the builder's key for the project's own options.
const ADVICE: [(&[&str], &str); 10] = [
    (
        &[
            "no-downloads",
            "Unsupported proxy",
            "' not allowed",
            "downloading is disabled",
            "Couldn't resolve proxy",
        ],
        DOWNLOAD,
    ),
    (
        &["error while loading shared libraries"],
        "for a program that the build runs, set `env.LD_LIBRARY_PATH = \"{deps.NAME.root}/lib\"`",
    ),
    (
        &[
            "command not found",
            ": not found",
            "Program '",
            "Program(s) ",
            "No such file or directory (os error",
            "Command not found",
        ],
        PROGRAM,
    ),
    (
        &[
            "Could NOT find",
            "Could not find a package",
            "cannot find -l",
            ".h: No such file",
            ".h' file not found",
            "No package '",
            "Dependency \"",
            "library '",
            "package was not found",
            "set to NOTFOUND",
            "not be found",
            "were not met",
        ],
        LIBRARY,
    ),
    (
        &["[-Werror=", "[-Werror,", "[-Werror]"],
        "`cflags = [\"-Wno-error\"]` keeps warnings from failing the build",
    ),
    (&["multiple definition of"], "older C code may need `cflags = [\"-fcommon\"]`"),
    (
        &["No rule to make target", "unknown target"],
        "`targets` in the builder's table chooses what is built, and `make.install-targets` what is installed",
    ),
    (
        &["auxiliary files", "is missing on your system"],
        "`autotools.autoreconf = true` generates the build files anew",
    ),
    (
        &[
            "nknown option",
            "nrecognized option",
            "--disable-",
            "--without-",
            "--with-",
            "--enable-",
            "=OFF",
            "=ON",
        ],
        "the project's own options go in `{options}`",
    ),
    (
        &[
            "Cannot find source file",
            "does not contain a CMakeLists.txt",
            "is not an existing directory",
        ],
        "if the missing part is optional, turn it off in `{options}`; `builder` can also choose another build system",
    ),
];

/// The advice for one line of a failed step. A lower rank is the more specific.
pub(super) fn for_line(line: &str) -> Option<(usize, String)> {
    if let Some((_, hint)) = line.split_once(HINT) {
        return Some((0, hint.to_owned()));
    }
    if let Some((_, package)) = MISSING_TOOLS.iter().find(|(sign, _)| line.contains(sign)) {
        return Some((1, format!("install the package `{package}`")));
    }
    let rank = ADVICE.iter().position(|(signs, _)| signs.iter().any(|sign| line.contains(sign)))?;
    Some((rank + 2, ADVICE[rank].1.to_owned()))
}

/// Whether the advice holds wherever its line is. Other signs also turn up in harmless probes.
pub(super) fn is_certain(rank: usize) -> bool {
    matches!(rank, 0 | 2 | 3)
}
