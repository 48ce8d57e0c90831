//! `shell`: a shell in a build's folder, with the environment of its last step.

use std::process::Command;

use underpin_base::{Result, error, files, process};
use underpin_engine::runner::{LastStep, lock_work};

use crate::workspace::Workspace;

/// Runs `command` there instead, if there is one.
pub(crate) fn run(workspace: &Workspace<'_>, name: &str, command: &[String]) -> Result<()> {
    let Workspace { host, reporter, cache, .. } = workspace;
    let deps = workspace.planner()?.deps(&workspace.select(&workspace.settings.request)?)?;
    workspace.announce_overrides(deps.iter());
    let dep = deps.last().ok_or_else(|| error!("unknown dependency `{name}`"))?;
    let missing = || {
        error!("{} has no build folder in this cache", dep.title())
            .hint(format!("`{} deps {name}`, with the same product and options, makes one unless the result is cached", host.command))
    };
    let work = dep.compile().ok_or_else(missing)?.work(&dep.name, workspace.target, false, cache);
    let lock = lock_work(&work, dep, cache, reporter)?;
    let step: LastStep = files::read_json(&LastStep::file(&work)).ok_or_else(missing)?;
    // Whatever is done here must not find its way into a later build.
    work.forget_state()?;
    reporter.note(format!(
        "in {}, where the last step was:\n  {}",
        step.folder.display(),
        step.command
    ));
    let mut shell = match command.split_first() {
        Some((program, _)) => Command::new(program),
        None => Command::new(host.variable("SHELL").unwrap_or("/bin/sh".as_ref())),
    };
    shell.args(command.iter().skip(1)).current_dir(&step.folder).env_clear();
    if let Some(file) = &workspace.planner()?.setup.toolchain_file {
        shell.envs(file.variables.iter().map(|(name, secret)| (name, secret.expose())));
    }
    shell.envs(step.variables);
    shell.envs(host.variable("TERM").map(|terminal| ("TERM", terminal)));
    // A build that starts meanwhile clears the folder, which is better than having it wait for an idle shell.
    drop(lock);
    Err(process::exec(&mut shell))
}
