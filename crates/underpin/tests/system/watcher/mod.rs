//! The watcher: what it hides, records and guards, and the compilers that it catches.

mod calls;
mod compilers;
mod guards;
mod hiding;
mod loader;
mod record;

use crate::harness::{Project, tool};

/// A dependency that runs `script` in a shell, and installs what that prints as `share/out`.
fn scripted(script: &str, settings: &str) -> Project {
    let project = Project::new();
    let script = script.replace("[TOP]", project.top.to_str().unwrap());
    project.write("native/build.sh", script).manifest(&format!(
        "[deps.demo]\npath = \"native\"\n{}\n\
         script.steps = [[\"sh\", \"-c\", \"sh -e build.sh >out && install -D out $DESTDIR$PREFIX/share/out\"]]\n",
        settings.replace("[TOP]", project.top.to_str().unwrap())
    ));
    project
}

fn printed(project: &Project) -> String {
    project.read(project.prefix().join("share/out")).trim().to_owned()
}

/// Runs `script` in the folder above the checkout.
fn on_host(project: &Project, script: &str) {
    tool(project.program("sh").args(["-ec", script]).current_dir(&project.top));
}
