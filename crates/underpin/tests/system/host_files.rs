//! Host files with other builders, with another CMake, and between machines.

use crate::caches::servers::Nginx;
use crate::fixtures::caches::{built, forget};
use crate::fixtures::host_files::{ALLOW, archive, header, user};
use crate::harness::{Library, Project, installed};

#[test]
fn machines_with_other_host_files_share_a_remote_cache_without_displacing_each_other() {
    let (project, server) = (Project::new(), Nginx::start());
    project.manifest(&user(&project, Library::new("demo")).pinned(&project)).append(ALLOW);
    let flags = format!("--remote-cache {}/cache --push", server.url);
    for is_new in [true, false] {
        for value in 1..=3 {
            forget(&project);
            header(&project, value);
            server.requests();
            assert_eq!(built(&project, &flags), is_new);
            assert_eq!(server.requests().contains("PUT"), is_new);
            assert_eq!(project.evaluate("demo", "demo_value()"), (10 + value).to_string());
        }
    }
}

#[test]
fn every_way_to_call_the_compiler_reports_its_files() {
    for recipe in [
        "echo '#include <host.h>' | $(CC) -isystem $(H) -E -dM - | grep HOST >host.h && $(CC) -isystem . -c demo.c && $(CC) -shared -o libdemo.so demo.o $(H)/host.o",
        "$(CC) -MMD -isystem $(H) -c demo.c && $(CC) -shared -o libdemo.so demo.o $(H)/libhost.a",
        "$(CC) -Wp,-MMD,demo.d -isystem $(H) -c demo.c -o demo.o && ld -shared -o libdemo.so demo.o -L$(H) -lhost -lc",
        "touch more.c && $(CC) -fuse-ld=gold -isystem $(H) -shared -o libdemo.so demo.c more.c $(H)/libhost.a",
    ] {
        let project = Project::new();
        let makefile = format!(
            "H = {}/host\nall:\n\t{}\n",
            project.top.display(),
            recipe.replace("-isystem", "-Iinclude -isystem")
        );
        project.manifest(
            &user(&project, Library::new("demo"))
                .without("CMakeLists.txt")
                .file("Makefile", &makefile)
                .pinned(&project),
        );
        project.append(ALLOW).run("deps").ok().says("host-archive");
        header(&project, 2);
        project.run("deps").ok().says("host.h changed");
        archive(&project, 20);
        project.run("deps").ok();
        assert_eq!(project.evaluate("demo", "demo_value()"), "22", "{recipe}");
    }
}

#[test]
fn a_new_cmake_searches_no_folder_for_being_on_path() {
    let project = Project::with(&Library::new("demo").cmake("find_package(extra CONFIG QUIET)\nmessage(\"found=${extra_FOUND} in ${CMAKE_SYSTEM_PREFIX_PATH}\")"), "");
    project.write("../env/lib/cmake/extra/extraConfig.cmake", "").script("../env/bin/tool", "");
    let path = format!(
        "{}/env/bin:{}:{}",
        project.top.display(),
        installed("new-cmake").display(),
        crate::search_path()
    );
    let run = project.finish(project.command("deps -v").env("PATH", path)).ok().says("found=0");
    assert!(!run.stderr.lines().any(|line| line.contains("found=") && line.contains("new-cmake")));
}
