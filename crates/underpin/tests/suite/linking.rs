//! What `link` gives a crate, and the places where Cargo puts a binary.

use crate::fixtures::cargo::{bare, loaded_from, workspace};
use crate::harness::{Library, Project, readelf};

/// `demo` needs `base`, and the program calls both.
fn with_need(demo: Library, settings: &str) -> Project {
    let project = Project::new();
    let base = crate::fixtures::prefix::with_descriptions("base").pinned(&project);
    project
        .manifest(&format!("{base}{}needs = [\"base\"]\n{settings}", demo.pinned(&project)))
        .with_crates();
    project.write("app/src/main.rs", "unsafe extern \"C\" { safe fn base_value() -> i32; }\nfn main() { println!(\"{}\", demo_sys::demo_value() + base_value()); }");
    project.write("demo-sys/build.rs", "fn main() { let demo = underpin_link::link(\"demo\"); println!(\"cargo::warning={:?} {:?} {}\", demo.header_flags(), demo.headers(), demo.cflags().join(\" \")); }");
    project.run("deps").ok();
    project
}

#[test]
fn a_pc_file_or_a_cmake_package_gives_defines_folders_and_required_libraries() {
    let pc = "prefix=/_underpin\r\ninc = ${prefix}/include # Here.\r\nName: demo\r\nRequires: base >= 1\r\nCflags: -I${inc}/demo -D ABI=2 -DHERE=1 -std=c11\r\nLibs: -L${prefix}/lib -ldemo\r\n";
    let by_pc = Library::new("demo")
        .file("demo.pc", pc)
        .cmake("install(FILES demo.pc DESTINATION lib/pkgconfig)");
    let by_cmake = Library::new("demo").cmake(
        "find_package(base REQUIRED)\ntarget_link_libraries(demo PUBLIC base::base)\ntarget_compile_definitions(demo PUBLIC ABI=2 $<$<CONFIG:Debug>:LOUD> $<$<AND:$<PLATFORM_ID:Linux>,$<NOT:$<BOOL:OFF>>>:HERE=1>)\n\
         target_include_directories(demo INTERFACE $<INSTALL_INTERFACE:include/demo>)\ninstall(EXPORT demo FILE demoConfig.cmake DESTINATION lib/cmake/demo)",
    );
    for demo in [by_pc, by_cmake] {
        let include = "[ROOT]/target/third_party/[TRIPLE]/include";
        let run = with_need(demo, "")
            .cargo("run")
            .ok()
            .prints("2\n")
            .says(" -DABI=2 ")
            .never_says("LOUD");
        run.says(&format!(
            r#"["-DABI=2", "-DHERE=1", "-I{include}", "-I{include}/demo"] ["{include}/demo/demo.h"]"#
        ));
    }
}

#[test]
fn an_archive_comes_with_its_private_libraries_and_can_be_kept_whole() {
    let demo = Library::new("demo")
        .file("driver.c", "int puts(const char *);\n__attribute__((constructor)) static void enrol(void) { puts(\"driver\"); }\n")
        .file("demo.pc", "Name: demo\nLibs: -ldemo\nLibs.private: -lresolv\n")
        .returning("#include <resolv.h>\nunsigned char two[2] = {0, 1};", "ns_get16(two)")
        .cmake("target_sources(demo PRIVATE driver.c)\ninstall(FILES demo.pc DESTINATION lib/pkgconfig)");
    let project = with_need(
        demo,
        "linkage = \"static\"\ninstall.files = [\"lib/*.a\", \"lib/pkgconfig/*\"]\n",
    );
    assert_eq!(project.cargo("run").ok().stdout, "2\n");
    assert!(!readelf("-d", &project.path("target/debug/app")).contains("libdemo"));
    project.replace("demo-sys/build.rs", "::link(", "::link_whole(");
    assert_eq!(project.cargo("run").ok().stdout, "2\ndriver\n");
}

#[test]
fn a_binary_finds_the_prefix_wherever_cargo_puts_it() {
    let project = workspace();
    project
        .write(".cargo/config.toml", "[build]\ntarget-dir = \"out\"\nbuild-dir = \"../far/a/b\"\n");
    project.run("build -p inference").ok();
    let expected = format!(
        "1{}",
        loaded_from(&project.path("out/third_party").join(crate::harness::triple()))
    );
    assert_eq!(bare(&project.path("out/release/app")), expected);
    project
        .write("demo-sys/examples/one.rs", "fn main() { print!(\"{}\", demo_sys::demo_value()); }")
        .cargo("build --examples")
        .ok();
    assert_eq!(bare(&project.path("out/debug/examples/one")), "1");
    for layout in [None, Some("-Zbuild-dir-new-layout")] {
        let mut cargo = project.program("cargo");
        cargo
            .env("RUSTC_BOOTSTRAP", "1")
            .args(["test", "-p", "demo-sys", "--lib", "--no-run", "--message-format=json"])
            .args(layout);
        let said = project.finish(&mut cargo).ok().stdout;
        let program = said.rsplit_once("\"executable\":\"").unwrap().1.split('"').next().unwrap();
        assert!(bare(program.as_ref()).contains("1 passed"));
    }
    project
        .cargo("install --debug --path app --root ../installed")
        .ok()
        .says("the installed program loads its libraries from");
    assert_eq!(bare(&project.top.join("installed/bin/app")), expected);
}

#[test]
fn build_and_test_take_cargos_choices() {
    let project = workspace();
    project.write(
        "Cargo.toml",
        project.read("Cargo.toml") + "[profile.small]\ninherits = \"release\"\n",
    );
    project
        .run("build -p inference --profile small --features app/loud -- --bin app")
        .ok()
        .says("target/small/app is stripped and audited");
    assert!(bare(&project.path("target/small/app")).starts_with("1!"));
    project.run("build -p inference --profile dev").ok();
    assert!(readelf("-S", &project.path("target/debug/app")).contains(".symtab"));
    project.write(
        "app/tests/say.rs",
        "#[test] fn say() { println!(\"loud={}\", cfg!(feature = \"loud\")); }",
    );
    project.run("test -p inference -F app/loud -- --nocapture").ok().prints("loud=true");
    project
        .run("test -p inference -- --test say -- --nocapture")
        .ok()
        .prints("loud=false")
        .never_says("unittests");
}

#[test]
fn a_library_in_a_folder_of_its_own_is_found_through_its_pc_file() {
    let demo = Library::new("demo")
        .edit("CMakeLists.txt", "EXPORT demo", "DESTINATION lib/demo")
        .file("demo.pc", "prefix=/_underpin\nName: demo\nLibs: -L${prefix}/lib/demo -ldemo\n")
        .cmake("install(FILES demo.pc DESTINATION lib/pkgconfig)");
    let project = Project::with(&demo, "");
    project.with_crates().run("build -p inference").ok();
    assert!(bare(&project.path("target/release/app")).ends_with("/lib/demo/libdemo.so.1.2.3\n"));
}
