//! Colour in a real terminal.

use crate::harness::{Project, UNDERPIN, tool};

#[test]
fn no_color_turns_colour_off_in_a_terminal() {
    let project = Project::new();
    for arguments in ["--help", "graph"] {
        let coloured = |no_color: &str| {
            let mut script = project.program("script");
            script.args(["-qc", &format!("\"$PROGRAM\" {arguments}"), "/dev/null"]);
            script.envs([("PROGRAM", UNDERPIN), ("TERM", "xterm"), ("NO_COLOR", no_color)]);
            tool(&mut script).contains('\x1b')
        };
        assert_eq!((coloured(""), coloured("1")), (true, false), "{arguments}");
    }
}
