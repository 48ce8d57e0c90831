//! `cargo install` from git and from packages, and the tutorial, run as it is written.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use super::{kept, online};
use crate::harness::{Library, Project, UNDERPIN, repository, tool};

/// Both tests compile into this one folder. It starts with the crates that this workspace has compiled.
fn target() -> PathBuf {
    static SEEDED: Once = Once::new();
    let target = kept("adopt-target");
    SEEDED.call_once(|| {
        // `cargo install --git` would take an earlier commit's crates for current.
        let script = r#"rm -rf "$2"/.fingerprint/underpin*
            [ ! -d "$2" ] || exit 0
            rm -rf "$2.new"; mkdir -p "$2.new"
            tar -C "$1" -cf - --format=posix --exclude='*underpin*' --exclude='suite-*' --exclude='system-*' \
                --exclude='xtask-*' .fingerprint build deps | tar -C "$2.new" -xf -
            mv "$2.new" "$2""#;
        let compiled = Path::new(UNDERPIN).parent().unwrap();
        tool(Command::new("sh").args(["-ec", script, "sh"]).arg(compiled).arg(target.join("debug")));
    });
    target
}

/// The workspace as it is now, committed or not. The same files give the same commit and URL.
pub(super) fn clone(project: &Project, name: &str) -> PathBuf {
    let clone = kept(name);
    _ = fs::remove_dir_all(&clone);
    fs::create_dir_all(&clone).unwrap();
    let script = r#"
        git -C "$1" ls-files -z --cached --others --exclude-standard -- 'Cargo.*' 'README*' 'LICENSE*' crates recipes xtask ci |
            tar -C "$1" --null -T - --ignore-failed-read -cf - | tar -xf -
        git init -q; git add -A; git -c user.name=t -c user.email=t@example.org commit -qm all"#;
    let mut shell = project.program("sh");
    shell.args(["-ec", script, "sh"]).arg(repository());
    for date in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        shell.env(date, "2020-01-01T00:00:00Z");
    }
    tool(shell.current_dir(&clone));
    clone
}

/// Returns the installed program.
fn install(project: &Project, source: &[&str]) -> PathBuf {
    let root = project.top.join("installed");
    let workspace: toml::Table =
        (fs::read_to_string(repository().join("Cargo.toml")).unwrap()).parse().unwrap();
    // A package does not carry its workspace's profile, and would compile these again.
    let hot = workspace["profile"]["dev"]["package"].as_table().unwrap();
    let levels = hot.iter().filter_map(|(name, settings)| {
        let level = settings.get("opt-level")?;
        Some(format!("--config=profile.dev.package.{name}.opt-level={level}"))
    });
    let mut cargo = online(project, "cargo", &target());
    cargo.args(["install", "--debug", "--locked", "--root"]);
    project.finish(cargo.arg(&root).args(levels).args(source)).ok();
    root.join("bin/underpin")
}

pub(super) fn write_test(project: &Project) {
    project.write(
        "demo-sys/src/lib.rs",
        "unsafe extern \"C\" { pub safe fn demo_value() -> i32; }\n\
         #[test] fn calls() { assert_eq!(demo_value(), 1); }\n",
    );
}

/// Each fenced block's language and content, with the last thing quoted in the text before it.
fn blocks(page: &str) -> Vec<(&str, &str, &str)> {
    let parts: Vec<&str> = page.split("```").collect();
    let blocks = parts.chunks_exact(2).map(|pair| {
        let (language, content) = pair[1].split_once('\n').unwrap();
        (language, content, pair[0].rsplit('`').nth(1).unwrap_or(""))
    });
    blocks.collect()
}

#[test]
fn installed_from_git_it_takes_the_tutorial_from_nothing_to_a_passing_test() {
    let project = Project::new();
    let url = format!("file://{}", clone(&project, "adopt-git").display());
    let underpin = install(&project, &["--git", &url, "underpin"]);
    let archive = "json-c_0.16.orig.tar.gz";
    let bytes = fs::read(repository().join("mirror").join(archive));
    project.write(
        Path::new("vendor").join(archive),
        bytes.unwrap_or_else(|error| panic!("{archive}: {error}; run ci/setup")),
    );
    _ = fs::remove_dir_all(target().join("third_party"));

    let page = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let mut commands = 0;
    for (language, content, quoted) in blocks(&page) {
        match language {
            "rust" => _ = project.write(quoted, content),
            "toml" => assert!(project.read("third_party.toml").ends_with(content)),
            "console" => {
                for session in format!("\n{content}").split("\n$ ").skip(1) {
                    let mut lines = session.lines();
                    let mut words = lines.next().unwrap().split(' ');
                    let mut command = match words.next().unwrap() {
                        "underpin" => online(&project, &underpin, &target()),
                        program => online(&project, program, &target()),
                    };
                    let run = project.finish(command.args(words)).ok();
                    let said = run.stdout + &run.stderr;
                    for line in lines {
                        assert!(said.lines().any(|said| said == line), "no `{line}` in:\n{said}");
                    }
                    commands += 1;
                }
            }
            other => panic!("the tutorial has a `{other}` block, which this test cannot run"),
        }
    }
    assert_eq!(commands, 4);
    let pinned = project.read("xtask/underpin.toml");
    assert!(pinned.contains(&format!("git = \"{url}\"\nrev = \"")), "{pinned}");
    assert!(project.read("json-c-sys/Cargo.toml").contains(&format!("git = \"{url}\", rev = \"")));

    // A colleague's machine has no binary, and a pin by the URL alone finds the same commit.
    fs::remove_dir_all(project.cache.join("v1/engines")).unwrap();
    let deps = || project.finish(online(&project, "cargo", &target()).args(["xtask", "deps"])).ok();
    deps().says(&format!("compiling underpin (--git={url} --rev="));
    deps().never_says("compiling underpin");
    project.finish(project.program(&underpin).args(["init", "--repin", "--git", &url])).ok();
    assert_eq!(project.read("xtask/underpin.toml"), pinned);
}

#[test]
fn installed_from_its_packages_it_builds_and_links_a_library() {
    let project = Project::new();
    let clone = clone(&project, "adopt-packaged");
    let mut package = online(&project, "cargo", &target());
    let inner = ["underpin-base", "underpin-source", "underpin-engine"];
    package.args("package --no-verify -p underpin -p underpin-link".split(' '));
    package.args(inner.map(|name| format!("--package={name}")));
    project.finish(package.current_dir(&clone)).ok();
    let unpacked = |name: &str| {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let file = target().join(format!("package/{folder}.crate"));
        // Not below this repository, where Cargo would take it for a stray member.
        tool(Command::new("tar").arg("-xmf").arg(file).current_dir(&project.top));
        project.top.join(folder).display().to_string()
    };
    let (link, source) = (unpacked("underpin-link"), unpacked("underpin"));
    // The packages of the inner crates stand in for published ones.
    let patches = inner.map(|name| format!("patch.crates-io.{name}.path = {:?}\n", unpacked(name)));
    project.write("../.cargo/config.toml", patches.concat());
    let underpin = install(&project, &["--path", &source]);

    Library::new("demo").archive(&project);
    for arguments in ["init", "add vendor/demo-1.2.3.tar.gz --sys", "deps", "audit"] {
        let mut command = project.program(&underpin);
        project.finish(command.args(arguments.split(' '))).ok();
    }
    assert!(project.read("xtask/underpin.toml").contains(&source));
    assert!(project.read("demo-sys/Cargo.toml").contains(&link));
    write_test(&project);
    let mut test = online(&project, "cargo", &project.path("target"));
    project.finish(test.args(["test", "-p", "demo-sys"])).ok().prints("test calls ... ok");
}

#[test]
fn the_xtask_compiles_each_pinned_commit_though_the_user_shares_cargos_folders() {
    let project = Project::new();
    let source = project.top.join("source");
    let run = |program: &str, arguments: &str| {
        let mut command = project.program(program);
        project.finish(command.args(arguments.split(' ')).current_dir(&source)).ok().stdout
    };
    project.run("init --version 0.1.0").ok();
    project.cargo("build").ok();
    let package = "[package]\nname = \"underpin\"\nversion = \"0.1.0\"\nedition = \"2024\"\n";
    project.write("../source/Cargo.toml", package);
    run("git", "init -q");
    for word in ["one", "two"] {
        project.write("../source/src/main.rs", format!("fn main() {{ println!({word:?}) }}"));
        run("cargo", "generate-lockfile");
        run("git", "add -A");
        run("git", "-c user.name=t -c user.email=t@example.org commit -qm next");
        let (url, rev) = (format!("file://{}", source.display()), run("git", "rev-parse HEAD"));
        let pin = format!("schema = 1\ngit = {url:?}\nrev = {:?}\n", rev.trim());
        project.write("xtask/underpin.toml", pin);
        let mut xtask = project.program(project.path("target/debug/xtask"));
        for name in ["CARGO_HOME", "CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            xtask.env(name, project.top.join(name));
        }
        project.finish(xtask.env_remove("CARGO_NET_OFFLINE")).ok().prints(word);
    }
}
