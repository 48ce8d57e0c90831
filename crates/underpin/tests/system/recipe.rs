//! One key gives the same files in every release. The pinned toolchain makes both the same on every machine.

use crate::fixtures::pins::pin;
use crate::fixtures::released::sha256;
use crate::harness::{Library, Project};

/// Each project's name, its key and a hash of its files, on x86-64. A line is replaced only for a new key.
const RECORDED: &str = include_str!("recipe.txt");

fn libraries() -> [(Library, &'static str); 4] {
    let cmake = Library::new("shared")
        .file("more.cc", "#include <string>\nstd::string more() { return __FILE__; }\n")
        .file("main.c", "int shared_value(void);\nint main(void) { return shared_value(); }\n")
        .cmake(
            "enable_language(CXX)\ntarget_sources(shared PRIVATE more.cc)\nadd_executable(main main.c)\n\
             target_link_libraries(main shared)\ninstall(TARGETS main)\ninstall(EXPORT shared DESTINATION lib/cmake)",
        );
    let make = Library::new("made").without("CMakeLists.txt").file(
        "Makefile",
        "PREFIX = /usr/local\nlibmade.so.1: made.c\n\t$(CC) -shared -Iinclude made.c -lshared -o $@\n\
         install:\n\tinstall -D libmade.so.1 -t $(DESTDIR)$(PREFIX)/lib\n\
         \tprintf '#!/bin/sh\\nprefix=$(PREFIX)\\necho -I$$prefix/include\\n' >made-config\n\
         \tinstall -D made-config -t $(DESTDIR)$(PREFIX)/bin\n\
         \tprintf 'prefix=$(PREFIX)\\nName: made\\nVersion: 1\\nDescription: x\\nLibs: -L$${prefix}/lib -lmade\\n' >made.pc\n\
         \tinstall -D -m644 made.pc -t $(DESTDIR)$(PREFIX)/lib/pkgconfig\n",
    );
    let headers = Library::new("headers").without("CMakeLists.txt").without("headers.c");
    [
        (cmake, ""),
        (Library::new("archive"), "linkage = \"static\"\n"),
        (make, "needs = [\"shared\"]\n"),
        (headers, ""),
    ]
}

#[test]
fn the_bytes_of_a_key_never_change() {
    let project = Project::new();
    project.manifest("");
    for (index, (library, settings)) in libraries().iter().enumerate() {
        // A folder, because an archive's bytes depend on the machine's tar and gzip.
        library.write(&project, index.to_string());
        let name = ["shared", "archive", "made", "headers"][index];
        project.append(&format!("[deps.{name}]\npath = \"{index}\"\n{settings}"));
    }
    pin(&project).run("deps --offline").ok();
    let receipt: serde_json::Value =
        serde_json::from_str(&project.read(project.prefix().join(".underpin/receipt.json")))
            .unwrap();
    let mut lines = String::new();
    for (name, dep) in receipt["deps"].as_object().unwrap() {
        let start = format!("{name} {}", dep["key"].as_str().unwrap());
        let line = format!("{start} {}\n", sha256(dep["output"]["files"].to_string()));
        assert!(
            RECORDED.contains(&line) || !RECORDED.contains(&start),
            "the files of `{name}` have changed and its key has not: raise RECIPE in plan/key.rs"
        );
        lines += &line;
    }
    assert!(lines == RECORDED, "the keys have changed; put these lines in recipe.txt:\n{lines}");
}
