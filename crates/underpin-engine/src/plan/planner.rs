//! Turns the manifest, a selection and this machine's toolchain into a plan.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use underpin_base::{Digests, Host, Name, Result, Sha256, Target, error};

use super::declared::{Declared, declare};
use super::dep::{Compile, Dep, Recipe};
use super::edit::Edit;
use super::evaluate::Evaluator;
use super::key::{self, Hashes};
use super::selection::{Machine, Selection};
use super::unit::{Plan, Unit, may_compile_for_gpu};
use crate::cache::{Cache, TOOLCHAIN};
use crate::manifest::Manifest;
use crate::manifest::local::Local;
use crate::manifest::prebuilt::Prebuilt;
use crate::pins::{PinnedSdk, Pins};
use crate::sdk::SearchSettings;
use crate::store::{Input, input};
use crate::toolchain::{OwnCompilers, TargetSetup, Toolchain, Tools, ToolsWanted};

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

impl Planner<'_> {
    /// The selected dependencies as this machine builds them. This needs no compiler.
    pub fn deps(&self, selection: &Selection) -> Result<Vec<Dep>> {
        let Self { manifest, host, .. } = *self;
        let (target, sysroot) = (selection.target, self.setup.sysroot.as_deref());
        let search = SearchSettings { host, target, sysroot, folder: manifest.folder() };
        let local = |dep: &Declared| {
            let edit =
                Edit::of(manifest, &dep.name).as_override(dep, host.command, self.digests)?;
            Ok(edit.or_else(|| self.local.overrides.get(&dep.name).cloned()))
        };
        let pinned_sdk = &|spec: &Prebuilt| self.pinned_sdk(spec);
        let evaluator = Evaluator { manifest, selection, debug: &self.local.debug, pinned_sdk };
        evaluator.all(declare(manifest, selection)?, &search, local)
    }

    /// The tools of `deps`, with what they need.
    pub fn tool_deps(&self, selection: &Selection, deps: &[Dep]) -> Result<Vec<Dep>> {
        let tools = selection.of_tools(deps.iter().flat_map(|dep| &dep.tools))?;
        if tools.roots.is_empty() {
            return Ok(Vec::new());
        }
        Planner { setup: &TargetSetup::default(), outputs: Vec::new(), ..*self }.deps(&tools)
    }

    pub fn plan(&self, selection: Selection) -> Result<Plan> {
        let deps = self.deps(&selection)?;
        let (tool_deps, mut tool_units) = (self.tool_deps(&selection, &deps)?, Vec::new());
        if !tool_deps.is_empty() {
            let toolchain = self.toolchain(&selection, Target::host()?, &TargetSetup::default())?;
            tool_units = Units::new(self, Machine::Build, toolchain).plan(tool_deps, None)?;
        }
        let toolchain = self.toolchain(&selection, selection.target, self.setup)?;
        let units = Units::new(self, Machine::Target, Arc::clone(&toolchain))
            .plan(deps, Some(&tool_units))?;
        Ok(Plan { selection, toolchain, epoch: self.epoch, units, tool_units })
    }

    pub fn pins(&self, target: Target) -> Result<Pins> {
        Pins::read(self.manifest, target, self.local, self.host, self.cache)
    }

    pub fn pinned_sdk(&self, spec: &Prebuilt) -> Result<PinnedSdk> {
        PinnedSdk::read(self.manifest, spec, self.local, self.host, self.cache)
    }

    fn toolchain(
        &self,
        selection: &Selection,
        target: Target,
        setup: &TargetSetup,
    ) -> Result<Arc<Toolchain>> {
        if !selection.pinned {
            return Toolchain::detect(self.host, target, setup, &OwnCompilers::new(), self.cache)
                .map(Arc::new);
        }
        if setup.sysroot.is_some() || setup.toolchain_file.is_some() {
            return Err(error!(
                "a pinned toolchain has its own compilers and sysroot, and {target} is given others"
            )
            .hint("add `--toolchain host`, or limit `[toolchain]` with `when`"));
        }
        Ok(Arc::new(Toolchain::pinned(self.host, Arc::new(self.pins(target)?))))
    }

    pub fn hashes(&self, dep: &Dep) -> Result<Hashes> {
        let folder = dep.source().map(|source| source.folder(&self.outputs, self.digests));
        Hashes::read(dep, folder.transpose()?.flatten(), self.digests)
    }
}

/// A dependency's own compilers, its builder's programs, and whether those must be installed.
type Choice = (OwnCompilers, ToolsWanted, bool);

/// Makes the units of one machine.
struct Units<'a> {
    planner: &'a Planner<'a>,
    machine: Machine,
    toolchain: Arc<Toolchain>,
    /// Thousands of dependencies share a few sets of tools.
    found: HashMap<Choice, (Arc<Toolchain>, Arc<Tools>)>,
}

impl<'a> Units<'a> {
    fn new(planner: &'a Planner<'a>, machine: Machine, toolchain: Arc<Toolchain>) -> Self {
        Self { planner, machine, toolchain, found: HashMap::new() }
    }

    /// Without `tool_units`, the tools are among `deps`.
    fn plan(mut self, deps: Vec<Dep>, tool_units: Option<&[Unit]>) -> Result<Vec<Unit>> {
        let (mut units, mut positions) = (Vec::with_capacity(deps.len()), BTreeMap::new());
        for dep in deps {
            let needs = dep.needs.iter().map(|need| positions[need]).collect();
            positions.insert(dep.name.clone(), units.len());
            let title = dep.title();
            let unit = self.unit(dep, needs, &units, tool_units.unwrap_or(&units));
            units.push(unit.map_err(|error| error.about(title))?);
        }
        Ok(units)
    }

    fn tools(&mut self, recipe: &Compile) -> Result<(Arc<Toolchain>, Arc<Tools>)> {
        let Planner { host, cache, .. } = *self.planner;
        let choice =
            (recipe.compilers.clone(), recipe.builders[0].tools(), recipe.stated().is_some());
        if let Some(known) = self.found.get(&choice) {
            return Ok(known.clone());
        }
        let toolchain = if recipe.compilers.is_empty() {
            Arc::clone(&self.toolchain)
        } else {
            Arc::new(self.toolchain.with(&recipe.compilers, host, cache)?)
        };
        let tools = match Tools::find(choice.1, &toolchain, host, cache) {
            // The source may turn out to need no CMake. If it does, the build says that it is missing.
            Err(_) if recipe.stated().is_none() => {
                Tools::find(ToolsWanted::NONE, &toolchain, host, cache)?
            }
            tools => tools?,
        };
        Ok(self.found.entry(choice).or_insert((toolchain, Arc::new(tools))).clone())
    }

    fn unit(
        &mut self,
        dep: Dep,
        needs: Vec<usize>,
        earlier: &[Unit],
        tool_units: &[Unit],
    ) -> Result<Unit> {
        let hashes = self.planner.hashes(&dep)?;
        let (own, tools) = dep.compile().map(|recipe| self.tools(recipe)).transpose()?.unzip();
        let toolchain = own.unwrap_or_else(|| Arc::clone(&self.toolchain));
        let flags =
            toolchain.flags(&dep.policy, dep.compile().map_or(&[], |recipe| &recipe.cflags))?;
        let position = |name: &Name| tool_units.iter().position(|unit| unit.dep.name == *name);
        let build_tools: Vec<usize> = dep.tools.iter().filter_map(position).collect();

        let mut inputs = key::inputs(&dep, &flags, &hashes);
        for need in needs.iter().map(|&index| &earlier[index]) {
            inputs.push(key::of_need(&need.dep, need.key, &need.inputs));
        }
        for Unit { dep, lineage, .. } in build_tools.iter().map(|&index| &tool_units[index]) {
            inputs.push(Input::new(format!("tool {}", dep.name), lineage).noted(&dep.version));
        }
        let mut toolkits = BTreeMap::new();
        for need in &needs {
            toolkits.extend(earlier[*need].toolkits.clone());
        }
        if let Some(recipe) = dep.compile()
            && may_compile_for_gpu(&toolkits, &toolchain)
        {
            inputs.extend(Input::list("gpu-archs", &recipe.gpu_archs.0));
        }
        let mut identity = vec![Input::new("target", toolchain.target)];
        if let Some(tools) = &tools {
            inputs.push(Input::new("SOURCE_DATE_EPOCH", self.planner.epoch));
            identity.extend(toolchain.identity().iter().chain(&tools.identity).cloned());
            if let Some(file) = &toolchain.setup.toolchain_file {
                identity.extend(file.inputs(self.planner.digests)?);
            }
        }
        let toolchain_id = input::key(&identity).short();
        inputs.extend(identity);
        inputs.shrink_to_fit();
        let (key, machine) = (input::key(&inputs), self.machine);
        let lineage = needs.iter().map(|&index| earlier[index].lineage).chain([key]);
        let lineage = Sha256::of_parts(lineage.map(|hash| hash.to_string()));
        let cached_sdk = match &dep.recipe {
            Recipe::Conda(_, pinned) => Some(pinned.root.clone()),
            Recipe::Unpack(..) if dep.in_place() => {
                Some(self.planner.cache.work.join(format!("{TOOLCHAIN}{}", key.short())))
            }
            _ => None,
        };
        let found = dep.sdk().filter(|sdk| !sdk.languages.is_empty()).map(|sdk| sdk.root.clone());
        let root = found.or(cached_sdk.as_ref().map(|folder| folder.join(&dep.subdir)));
        toolkits.extend(root.map(|root| (dep.name.clone(), root)));
        Ok(Unit {
            cached_sdk,
            toolkits,
            dep,
            machine,
            needs,
            build_tools,
            toolchain,
            tools,
            toolchain_id,
            flags,
            hashes,
            inputs,
            key,
            lineage,
        })
    }
}
