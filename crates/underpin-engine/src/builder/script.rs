//! The builder `script`, which runs the manifest's own commands.

use underpin_base::{Error, Result};

use super::context::Context;
use super::system::{BuildSystem, Phase, Step};
use crate::manifest::builders::BuilderName;
use crate::manifest::{Manifest, raw};
use crate::store::{Input, input};

#[derive(Debug)]
pub(super) struct Script {
    steps: Vec<Vec<String>>,
}

impl Script {
    pub(super) fn read(raw: &raw::Dep, manifest: &Manifest) -> Result<Self> {
        const SHAPE: &str = "`script.steps` lists commands, each a program with its arguments: [[\"sh\", \"build.sh\"]]";
        let table = raw.script.as_ref().ok_or_else(|| Error::new(SHAPE))?;
        let steps = table.get_ref().steps.clone();
        if steps.is_empty() || steps.iter().any(|step| step.first().is_none_or(String::is_empty)) {
            return manifest.refuse(table, SHAPE);
        }
        Ok(Self { steps })
    }
}

impl BuildSystem for Script {
    fn name(&self) -> BuilderName {
        BuilderName::Script
    }

    fn inputs(&self) -> Vec<Input> {
        let steps = self.steps.iter().enumerate();
        steps
            .map(|(index, step)| {
                Input::new(format!("script step {}", index + 1), input::words(step))
            })
            .collect()
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        let steps = self.steps.iter().filter(|_| matches!(phase, Phase::Compile)).map(|words| {
            // The shell has the hook, so the watcher sees which program it starts.
            let mut command = context.in_source("/bin/sh".as_ref());
            command.args(["-c", "exec \"$0\" \"$@\"", &context.work.fill(&words[0])]);
            command
                .args(words[1..].iter().map(|word| context.work.fill_fixed(word)))
                .env("DESTDIR", context.work.destdir());
            Step("script", command)
        });
        Ok(steps.collect())
    }
}
