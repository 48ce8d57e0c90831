//! Turns the manifest, a selection and this machine's toolchain into a plan.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use underpin_base::{Digests, Host, Result, Target};

use super::declared::{Declared, declare};
use super::dep::{Compile, Dep};
use super::edit::Edit;
use super::evaluate::Evaluator;
use super::key::{self, Hashes};
use super::selection::Selection;
use super::unit::{Machine, Plan, Unit};
use crate::cache::Cache;
use crate::manifest::Manifest;
use crate::manifest::local::Local;
use crate::sdk::SearchSettings;
use crate::store::{Input, input};
use crate::toolchain::{TargetSetup, Toolchain, Tools, ToolsWanted};

pub struct Planner<'a> {
    pub manifest: &'a Manifest,
    pub local: &'a Local,
    pub host: &'a Host,
    pub cache: &'a Cache,
    pub digests: &'a Digests,
    pub setup: &'a TargetSetup,
    pub epoch: u64,
    /// The places that underpin writes, which a source folder may contain.
    pub outputs: Vec<PathBuf>,
}

/// The tools that have been found. Thousands of dependencies share a few sets of them.
type Found = HashMap<([Option<String>; 2], ToolsWanted), (Arc<Toolchain>, Arc<Tools>)>;

impl Planner<'_> {
    /// The selected dependencies as this machine builds them. This needs no compiler.
    pub fn deps(&self, selection: &Selection) -> Result<Vec<Dep>> {
        let Self { manifest, host, .. } = *self;
        let (target, sysroot) = (selection.target, self.setup.sysroot.as_deref());
        let search = SearchSettings { host, target, sysroot, folder: manifest.folder() };
        let local = |dep: &Declared| {
            let edit = Edit::of(manifest, &dep.name).as_override(dep, host.command)?;
            Ok(edit.or_else(|| self.local.overrides.get(&dep.name).cloned()))
        };
        Evaluator { manifest, selection }.all(declare(manifest, selection)?, &search, local)
    }

    pub fn plan(&self, selection: Selection) -> Result<Plan> {
        let deps = self.deps(&selection)?;
        let toolchain = self.toolchain(selection.target, &[None, None])?;
        let mut plan =
            Plan { selection, toolchain, epoch: self.epoch, units: Vec::with_capacity(deps.len()) };
        let (mut positions, mut found) = (BTreeMap::new(), Found::new());
        for dep in deps {
            let needs = dep.needs.iter().map(|need| positions[need]).collect();
            positions.insert(dep.name.clone(), plan.units.len());
            let title = dep.title();
            let unit =
                self.unit(dep, needs, &plan, &mut found).map_err(|error| error.about(title))?;
            plan.units.push(unit);
        }
        Ok(plan)
    }

    fn toolchain(&self, target: Target, own: &[Option<String>; 2]) -> Result<Arc<Toolchain>> {
        let own = own.each_ref().map(Option::as_deref);
        Toolchain::detect(self.host, target, self.setup, own, self.cache).map(Arc::new)
    }

    fn tools(
        &self,
        recipe: &Compile,
        plan: &Plan,
        found: &mut Found,
    ) -> Result<(Arc<Toolchain>, Arc<Tools>)> {
        let choice = (recipe.compilers.clone(), recipe.builder.tools());
        if let Some(known) = found.get(&choice) {
            return Ok(known.clone());
        }
        let toolchain = match &recipe.compilers {
            [None, None] => Arc::clone(&plan.toolchain),
            own => self.toolchain(plan.toolchain.target, own)?,
        };
        let tools = Arc::new(Tools::find(choice.1, &toolchain, self.host, self.cache)?);
        Ok(found.entry(choice).or_insert((toolchain, tools)).clone())
    }

    pub fn hashes(&self, dep: &Dep) -> Result<Hashes> {
        let folder = dep.source().map(|source| source.folder(&self.outputs, self.digests));
        Hashes::read(dep, folder.transpose()?.flatten(), self.digests)
    }

    fn unit(&self, dep: Dep, needs: Vec<usize>, plan: &Plan, found: &mut Found) -> Result<Unit> {
        let hashes = self.hashes(&dep)?;
        let (own, tools) =
            dep.compile().map(|recipe| self.tools(recipe, plan, found)).transpose()?.unzip();
        let toolchain = own.unwrap_or_else(|| Arc::clone(&plan.toolchain));
        let flags =
            toolchain.flags(&dep.policy, dep.compile().map_or(&[], |recipe| &recipe.cflags))?;

        let mut inputs = key::inputs(&dep, &flags, &hashes);
        for need in needs.iter().map(|&index| &plan.units[index]) {
            inputs.push(
                Input::new(format!("needs {}", need.dep.name), need.key).noted(&need.dep.version),
            );
        }
        let mut identity = vec![Input::new("target", toolchain.target)];
        if let Some(tools) = &tools {
            inputs.push(Input::new("SOURCE_DATE_EPOCH", self.epoch));
            identity.extend(toolchain.identity().iter().chain(&tools.identity).cloned());
            if let Some(file) = &toolchain.setup.toolchain_file {
                identity.push(Input::new("toolchain-file", self.digests.of(file)?));
            }
        }
        let toolchain_id = input::key(&identity).short();
        inputs.extend(identity);
        inputs.shrink_to_fit();
        let (key, machine) = (input::key(&inputs), Machine::Target);
        Ok(Unit { dep, machine, needs, toolchain, tools, toolchain_id, flags, hashes, inputs, key })
    }
}
