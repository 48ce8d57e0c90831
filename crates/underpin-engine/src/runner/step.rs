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
use super::{excerpt, reads, watching};
use crate::builder::{Phase, Retry, Step, Work};
use crate::cache::Cache;
use crate::host_files::HostFiles;
use crate::watcher::{Seal, Watcher};
use crate::wrapper::{StepSettings, refusal};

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

/// How often a phase has run until it passed.
pub(super) enum Attempts {
    One,
    Two,
}

pub(super) struct StepRunner<'a> {
    pub(super) adviser: Adviser<'a>,
    pub(super) watcher: &'a Watcher,
    pub(super) seal: Option<Seal>,
    pub(super) sandbox: Option<&'a Sandbox>,
    /// For the steps that come after configuring.
    pub(super) settings: StepSettings,
    pub(super) from_scratch: bool,
    pub(super) task: &'a Task<'a>,
    pub(super) cache: &'a Cache,
    pub(super) host_files: &'a HostFiles<'a>,
    /// The first step makes it, so that the last build's stays if none runs.
    pub(super) log: Option<fs_err::File>,
}

impl StepRunner<'_> {
    pub(super) fn phase(&mut self, phase: Phase<'_>) -> Result<Attempts> {
        let (logs, toolchain) = (&self.watcher.logs, self.adviser.context.toolchain);
        reads::hashing_ahead(logs, toolchain, self.host_files, || self.steps_of(phase))
    }

    fn steps_of(&mut self, phase: Phase<'_>) -> Result<Attempts> {
        let Adviser { builder, context, .. } = self.adviser;
        let settings = match phase {
            Phase::Prepare | Phase::Configure => StepSettings::in_one_slot(true),
            _ => self.settings.clone(),
        };
        let mut steps = builder.steps(phase, context)?.into_iter();
        let Err(error) = steps.try_for_each(|step| self.run(step, phase, &settings)) else {
            return Ok(Attempts::One);
        };
        let Retry { steps, note } = builder.retry(phase, context)?.ok_or(error)?;
        self.task.note(note);
        steps.into_iter().try_for_each(|step| self.run(step, phase, &settings))?;
        Ok(Attempts::Two)
    }

    pub(super) fn run(
        &mut self,
        Step(step, mut command): Step,
        phase: Phase<'_>,
        settings: &StepSettings,
    ) -> Result<()> {
        let (Adviser { unit, context, .. }, watcher, task) =
            (&self.adviser, self.watcher, self.task);
        let work = context.work;
        let step = if step == "compile" && !self.from_scratch { "recompile" } else { step };
        let log = match &mut self.log {
            Some(log) => log,
            None => {
                let path = self.cache.log(&unit.dep.name, unit.key);
                files::create_parent(&path)?;
                self.log.insert(fs_err::File::create(path)?)
            }
        };
        settings.pass_to(&mut command)?;
        command.envs(matches!(phase, Phase::Install).then(|| ("DESTDIR", work.destdir())));
        watcher.attach(&mut command, watching::modes(phase));
        let start = watcher.logs.position();
        let secrets = &unit.toolchain.programs.secrets;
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
        let memo = self.cache.memo("lines", Sha256::of(format!("{} {step}", unit.dep.name)));
        let (mut expected, mut printed): (Option<u64>, u64) = (files::read_json(&memo), 0);
        // Tests and launchers need sockets and folders of their own, and bubblewrap has to mount.
        let is_sealed = !matches!(phase, Phase::Test(_))
            && settings.launcher.is_none()
            && self.sandbox.is_none();
        let confine = || self.seal.iter().for_each(Seal::apply);
        let streams = if is_sealed { Streams::Confined(&confine) } else { Streams::Both };
        let status = process::stream(command, streams, &mut |line| {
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
