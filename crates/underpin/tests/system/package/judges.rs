//! Installs and uses packages with the real tools, in scratch folders only.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::fixtures::package::scratch;
use crate::harness::{Project, tool};

pub fn rpm_query(project: &Project, rpm: &Path, query: &str) -> String {
    tool(project.program("rpm").args(["-qp", "--qf", query]).arg(rpm))
}

pub fn deb_field(deb: &Path, field: &str) -> String {
    tool(Command::new("dpkg-deb").arg("--field").arg(deb).arg(field)).trim().to_owned()
}

/// In a user namespace, because both installers want to be root.
pub fn as_root(project: &Project, program: &str, root: &Path) -> Command {
    let mut command = project.program("unshare");
    command.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    command.args(["--map-root-user", program]).arg(format!("--root={}", root.display()));
    command
}

/// Installs into a new root, which has no C library to satisfy the requirements, and verifies the files.
pub fn install_rpms(project: &Project, rpms: &[PathBuf]) -> PathBuf {
    let root = scratch(project, "rpm-root");
    let rpm = || {
        let mut rpm = as_root(project, "rpm", &root);
        rpm.args(["--dbpath=/rpmdb", "--nodeps"]);
        rpm
    };
    tool(rpm().args(["--install", "--noscripts"]).args(rpms));
    assert_eq!(tool(rpm().args(["--verify", "--all", "--nouser", "--nogroup"])), "");
    root
}

/// Installs into a new root whose database lists this machine's C library, so `Depends` is judged too.
pub fn install_debs(project: &Project, debs: &[PathBuf]) -> PathBuf {
    let root = scratch(project, "deb-root");
    let database = root.join("var/lib/dpkg");
    fs::create_dir_all(database.join("updates")).unwrap();
    let format = "Package: ${Package}\nStatus: ${Status}\nVersion: ${Version}\nArchitecture: ${Architecture}\n\n";
    let status = tool(Command::new("dpkg-query").args(["-Wf", format, "libc6", "libgcc-s1"]));
    fs::write(database.join("status"), status).unwrap();
    let log = format!("--log={}", root.join("log").display());
    tool(as_root(project, "dpkg", &root).args([&log, "--install"]).args(debs));
    root
}

/// Runs `script` in a shell in which Lmod has loaded `module` from the package at `root`.
pub fn with_module(project: &Project, root: &Path, module: &str, script: &str) -> String {
    let load = format!(
        "set -e; loaded=$(/usr/share/lmod/lmod/libexec/lmod bash load {module}); eval \"$loaded\"; {script}"
    );
    let modules = format!(
        "{}:{}",
        root.join("share/modulefiles").display(),
        project.path("modules").display()
    );
    tool(project.program("bash").env("MODULEPATH", modules).args(["-c", &load]))
}

/// Builds `code` with CMake against the package at `root`, and returns the program.
pub fn find_package(
    project: &Project,
    root: &Path,
    request: &str,
    target: &str,
    code: &str,
) -> PathBuf {
    let folder = scratch(project, "consumer");
    let lists = format!(
        "cmake_minimum_required(VERSION 3.10)\nproject(consumer C)\n\
         find_package({request} CONFIG REQUIRED)\nfind_package({request} CONFIG REQUIRED)\n\
         add_executable(consumer main.c)\ntarget_link_libraries(consumer {target})\n"
    );
    fs::write(folder.join("CMakeLists.txt"), lists).unwrap();
    fs::write(folder.join("main.c"), code).unwrap();
    let cmake =
        |arguments: &[&str]| tool(project.program("cmake").current_dir(&folder).args(arguments));
    cmake(&["-GNinja", "-Bbuild", &format!("-DCMAKE_PREFIX_PATH={}", root.display())]);
    cmake(&["--build", "build"]);
    folder.join("build/consumer")
}
