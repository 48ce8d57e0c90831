//! Runs the steps of one build: watched, logged, and sandboxed on request.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use underpin_base::process::{self, Streams};
use underpin_base::{Error, Result, Secret, Task, files};

use super::advice::Adviser;
use super::excerpt;
use super::sandbox::Sandbox;
use crate::builder::{Step, Work};
use crate::watcher::{Mode, Watcher};
use crate::wrapper::refusal;

/// The last step that was started in a work folder, from which `shell` takes its environment.
#[derive(Debug, Serialize, Deserialize)]
pub struct LastStep {
    pub command: String,
    pub folder: PathBuf,
    pub variables: Vec<(String, String)>,
}

impl LastStep {
    pub fn file(work: &Work) -> PathBuf {
        work.root.join("last-step.json")
    }

    fn of(command: &Command, secrets: &BTreeMap<String, Secret>) -> Self {
        let variables = command.get_envs().filter_map(|(name, value)| {
            Some((name.to_str()?.to_owned(), value?.to_str()?.to_owned()))
        });
        Self {
            command: process::display(command),
            folder: command.get_current_dir().map(Path::to_owned).unwrap_or_default(),
            // The wrapper's settings name pipes that end with the run, and may hold a compiler cache's secrets.
            variables: variables
                .filter(|(name, value)| {
                    !name.starts_with("UNDERPIN_")
                        && secrets.get(name).is_none_or(|secret| secret.expose() != value)
                })
                .collect(),
        }
    }
}

pub(super) struct StepRunner<'a> {
    pub(super) work: &'a Work,
    pub(super) watcher: &'a Watcher,
    pub(super) sandbox: Option<&'a Sandbox>,
    pub(super) task: &'a Task<'a>,
    pub(super) log: fs_err::File,
    pub(super) adviser: Adviser<'a>,
}

impl StepRunner<'_> {
    pub(super) fn run(&mut self, Step(step, mut command): Step, modes: &[Mode]) -> Result<()> {
        let Self { work, watcher, task, log, .. } = self;
        watcher.attach(&mut command, modes);
        let start = watcher.position();
        let secrets = &self.adviser.unit.toolchain.programs.secrets;
        files::try_write_json(&LastStep::file(work), &LastStep::of(&command, secrets));
        let command = match self.sandbox {
            Some(sandbox) => sandbox.wrap(&command, &work.root),
            None => command,
        };
        task.step(step);
        let shown = format!("$ {}", process::display(&command));
        task.output(&shown);
        let mut logged = writeln!(log, "{shown}");
        let mut excerpt = excerpt::Excerpt::default();
        let source = format!("{}/", work.source().display());
        let status = process::stream(command, Streams::Both, &mut |line| {
            let line = &secrets
                .iter()
                .fold(line.to_owned(), |line, (name, secret)| secret.hidden_in(&line, name));
            if logged.is_ok() {
                logged = log.write_all(format!("{line}\n").as_bytes());
            }
            match excerpt::progress(line) {
                Some((done, total)) => task.progress(done, total),
                None => excerpt.push(&line.replace(&source, "")),
            }
            // What a test runner prints is its result.
            if step == "test" { task.note(line) } else { task.output(line) }
        })?;
        logged?;
        if let Some(why) = refusal(&work.root) {
            return Err(Error::new(why));
        }
        if status.success() {
            self.adviser.losses(&excerpt).iter().for_each(|loss| task.warn(loss));
            return Ok(());
        }
        let mut error = self.adviser.explain(
            format!("the {step} step failed ({status})"),
            &excerpt,
            &watcher.log_from(start)?,
        );
        if self.sandbox.is_some() {
            error = error.hint(
                "in the sandbox a build has no network, and can write only to its own folder",
            );
        }
        Err(error.detail(format!("log: {}", log.path().display())))
    }
}
