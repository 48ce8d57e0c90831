//! The modulefile and `env`, judged by Lmod, sh and fish.

use std::fs;

use super::judges::with_module;
use crate::fixtures::package::{PROJECT, library, unpacked};
use crate::harness::{Project, tool};

const ODD: &str = r#"it's "$(false)" `x` \n ]] & ;"#;

fn project() -> Project {
    let project = Project::with(&library(), PROJECT);
    project.write("modules/fabric/1.lua", "setenv(\"FABRIC\", \"loaded\")\n");
    project.append(&format!(
        "[package.sites.lab]\nhosts = [\"no-such-host-*\"]\nmodules = [\"fabric\"]\n\
         env.ODD = {ODD:?}\npaths.PLUGINS = \"/site/{{version}}\"\n\
         [package.sites.here]\nhosts = [{:?}]\nenv.HERE = \"yes\"\n",
        tool(project.program("uname").arg("-n")).trim().to_uppercase() + "*"
    ));
    project
}

#[test]
fn lmod_loads_a_moved_package_with_the_site_that_was_asked_for() {
    let project = project();
    let show = r#"tool; printf '|%s' "$ACME_ROOT" "$HERE" "$FABRIC" "$PLUGINS" "$ODD""#;
    for (flags, expected) in [
        ("", "||||".to_owned()),
        ("--site auto", "|yes|||".to_owned()),
        ("--site lab", format!("||loaded|/site/1.0.0|{ODD}")),
    ] {
        let root = unpacked(&project, flags);
        let seen = with_module(&project, &root, "acme/1.0.0", show);
        assert_eq!(seen, format!("1|{}{expected}", root.display()));
    }
    project.run("package --site labs").exits(2).error(
        "
        error: unknown site `labs`
          valid: here, lab, auto
        hint: did you mean `lab`?",
    );
    project.replace("third_party.toml", "no-such-host-*", "*");
    project.run("package --site auto").fails().error(
        "
        error: [..] belongs to both here and lab
        hint: choose one with `--site NAME`",
    );

    project.append(&format!(
        "[package]\nmodulefile = \"acme.lua.in\"\nplaceholders.ODD_TEXT = {ODD:?}\n"
    ));
    project.write(
        "acme.lua.in",
        "\u{feff}-- builds@example.org @ @NAME@\r\nhelp([[@ODD_TEXT@]])\r\n@SETTINGS@\r\n\
         setenv('ODD', '@ODD_TEXT@')\r\nsetenv(\"PLUGINS\", @ROOT@ .. \"/@VERSION@\")",
    );
    let root = unpacked(&project, "--site here");
    let seen = with_module(&project, &root, "acme", show);
    assert_eq!(seen, format!("1|{0}|yes||{0}/1.0.0|{ODD}", root.display()));
    project.write("acme.lua.in", "\nlocal base = \"@PREFIX@\"\n");
    project.run("package").fails().error(
        r#"
        error: acme.lua.in:2: nothing fills `@PREFIX@`
          2 | local base = "@PREFIX@"
          valid: INSTALL_DIR, NAME, ODD_TEXT, ROOT, SETTINGS, VERSION
        hint: give it in `[package.placeholders]` as `PREFIX = "…"`"#,
    );
}

#[test]
fn env_gives_sh_fish_and_json_the_same_values() {
    let project = project();
    project.run("env").fails().error(
        "
        error: there is no prefix in target/third_party/[TRIPLE]
        hint: run `underpin deps` first",
    );
    project.run("deps").ok();
    let prefix = project.top.join("it's a $(prefix) \\ \"here\"");
    fs::rename(project.prefix(), &prefix).unwrap();
    let printed = |flags: &str| {
        let mut command = project.command(&format!("env --site lab {flags}"));
        command.env("UNDERPIN_PREFIX", &prefix).env("PLUGINS", "/a:/b c");
        project.finish(&mut command).ok().says("only the modulefile loads: fabric")
    };
    let json = printed("--json").json();
    let prefix = prefix.display();
    assert_eq!(json["LD_LIBRARY_PATH"], format!("{prefix}/lib"));
    assert_eq!(json["ACME_ROOT"], prefix.to_string());
    assert_eq!(json["PLUGINS"], "/site/1.0.0:/a:/b c");
    assert_eq!(json["ODD"], ODD);

    for (shell, script) in [
        ("sh", ". ./settings && tool && echo && env"),
        ("fish", "source settings && tool && echo && env"),
    ] {
        project.write("settings", printed(&format!("--shell {shell}")).stdout);
        let mut command = project.program(shell);
        let seen =
            tool(command.args(["-c", script]).env("PLUGINS", "/a:/b c").env("LD_LIBRARY_PATH", ""));
        assert!(seen.starts_with("1\n"), "{seen}");
        for (name, value) in json.as_object().unwrap() {
            let line = format!("{name}={}", value.as_str().unwrap());
            assert!(seen.lines().any(|seen| seen == line), "{shell} has no {line} in:\n{seen}");
        }
    }
}

#[test]
fn the_packages_folders_come_before_those_of_the_site() {
    let project = Project::with(&library(), PROJECT);
    project.write("modules/fabric/1.lua", "prepend_path(\"LD_LIBRARY_PATH\", \"/fabric\")\n");
    project.append("[package.sites.lab]\nmodules = [\"fabric\"]\npaths.LD_LIBRARY_PATH = \"/site\"\nenv.CPATH = \"/inc\"\n");
    project.write("acme.lua.in", "@SETTINGS@\n");
    for template in ["", "[package]\nmodulefile = \"acme.lua.in\"\n"] {
        let root = unpacked(project.append(template), "--site lab");
        let seen = with_module(&project, &root, "acme", "echo $LD_LIBRARY_PATH $CPATH");
        assert_eq!(seen, format!("{0}/lib:/site:/fabric {0}/include:/inc\n", root.display()));
    }
    let json = project.run("env --site lab --json").ok().json();
    assert_eq!(json["LD_LIBRARY_PATH"], format!("{}/lib:/site", project.prefix().display()));
}
