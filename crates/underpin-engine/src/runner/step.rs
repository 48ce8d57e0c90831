//! Runs the steps of one build: watched, logged, and sandboxed on request.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use underpin_base::process::{self, Streams};
use underpin_base::{Error, Result, Secret, Sha256, Task, files};

use super::advice::Adviser;
use super::sandbox::Sandbox;
use super::{excerpt, watching};
use crate::builder::{Step, Work};
use crate::cache::Cache;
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
    adviser: Adviser<'a>,
    watcher: &'a Watcher,
    sandbox: Option<&'a Sandbox>,
    pub(super) task: &'a Task<'a>,
    cache: &'a Cache,
    log_path: PathBuf,
    /// The first step makes it, so that the last build's stays if none runs.
    log: Option<fs_err::File>,
}

impl<'a> StepRunner<'a> {
    pub(super) fn new(
        adviser: Adviser<'a>,
        watcher: &'a Watcher,
        sandbox: Option<&'a Sandbox>,
        task: &'a Task<'a>,
        cache: &'a Cache,
        log_path: PathBuf,
    ) -> Self {
        Self { adviser, watcher, sandbox, task, cache, log_path, log: None }
    }

    pub(super) fn run(&mut self, Step(step, mut command): Step, modes: &[Mode]) -> Result<()> {
        let (Self { watcher, task, .. }, work) = (&*self, self.adviser.context.work);
        let (watcher, task) = (*watcher, *task);
        let log = match &mut self.log {
            Some(log) => log,
            None => {
                files::create_parent(&self.log_path)?;
                self.log.insert(fs_err::File::create(&self.log_path)?)
            }
        };
        watcher.attach(&mut command, modes);
        let start = watcher.logs.position();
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
        let folder = command.get_current_dir().map(Path::to_owned).unwrap_or_default();
        // A step with no count of its own prints about as many lines as it did last time.
        let memo =
            self.cache.memo("lines", Sha256::of(format!("{} {step}", self.adviser.unit.dep.name)));
        let (mut expected, mut printed): (Option<u64>, u64) = (files::read_json(&memo), 0);
        let status = process::stream(command, Streams::Both, &mut |line| {
            let line = &secrets
                .iter()
                .fold(line.to_owned(), |line, (name, secret)| secret.hidden_in(&line, name));
            if logged.is_ok() {
                logged = log.write_all(format!("{line}\n").as_bytes());
            }
            printed += 1;
            if let Some((done, total)) = excerpt::progress(line) {
                expected = None;
                task.progress(done, total);
            } else {
                expected.inspect(|total| task.progress(printed.min(*total), *total));
                excerpt.push(&line.replace(&source, ""));
            }
            // What a test runner prints is its result.
            if step == "test" { task.note(line) } else { task.output(line) }
        })?;
        logged?;
        if let Some(why) = refusal(&work.root) {
            return Err(Error::new(why));
        }
        if status.success() {
            if printed > 1 && expected != Some(printed) {
                files::try_write_json(&memo, &printed);
            }
            self.adviser.losses(&excerpt).iter().for_each(|loss| task.warn(loss));
            return Ok(());
        }
        let events = watcher.logs.events_from(start)?;
        let mut error =
            self.adviser.explain(format!("the {step} step failed ({status})"), &excerpt, &events);
        if step == "configure" {
            error = error.details(excerpt::of_config_log(&folder.join("config.log")));
            let withheld = watching::withheld(&events, &error.to_string());
            error = error.details(withheld);
        }
        if self.sandbox.is_some() {
            error = error.hint(
                "in the sandbox a build has no network, and can write only to its own folder",
            );
        }
        Err(error.detail(format!("log: {}", log.path().display())))
    }
}
