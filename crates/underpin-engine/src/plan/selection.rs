//! What one run is asked for: dependencies, platform, product, options and target.

use std::collections::{BTreeMap, BTreeSet};

use toml::Spanned;
use underpin_base::{Error, Name, Result, Target, error};

use super::instrument::Instrument;
use crate::manifest::forms::on_or_off;
use crate::manifest::{ALL, Manifest, Policy, raw};

/// The names as typed on the command line.
#[derive(Debug, Default, Clone)]
pub struct Request {
    pub deps: Vec<String>,
    pub platform: Option<String>,
    pub product: Option<String>,
    pub options: Vec<String>,
    pub instrument: Instrument,
    /// Whether the host's compilers are used although the manifest pins some.
    pub host_toolchain: bool,
}

#[derive(Debug, Clone)]
pub struct Selection {
    /// The dependencies asked for. What they need comes along.
    pub roots: Vec<Name>,
    /// `None` is `all`.
    pub platform: Option<Name>,
    pub product: Option<Name>,
    pub options: BTreeMap<Name, bool>,
    pub target: Target,
    pub machine: Machine,
    pub instrument: Instrument,
    /// Whether `[toolchain]` applies.
    pub pinned: bool,
}

/// Where a dependency's files run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Machine {
    /// On the machine that builds, as a tool of other builds.
    Build,
    Target,
}

impl Selection {
    pub fn new(manifest: &Manifest, request: &Request, target: Target) -> Result<Self> {
        manifest.check_needs()?;
        Self::resolve(manifest, request, target).map_err(Error::usage)
    }

    fn resolve(manifest: &Manifest, request: &Request, target: Target) -> Result<Self> {
        let project = &manifest.raw.project;
        let default_platform = project.default_platform.as_ref().map(Spanned::get_ref);
        let platform = request.platform.as_ref().or(default_platform);
        let product = match &request.product {
            Some(typed) => Some(manifest.product(typed)?),
            None => project.products.first().map(Spanned::get_ref),
        };
        let mut selection = Self {
            roots: Vec::new(),
            platform: manifest.platform(platform.map_or(ALL, String::as_str))?.cloned(),
            product: product.cloned(),
            options: BTreeMap::new(),
            target,
            machine: Machine::Target,
            instrument: request.instrument.clone(),
            pinned: false,
        };
        for (name, option) in &manifest.raw.options {
            selection.options.insert(name.clone(), option.default);
        }
        for typed in &request.options {
            let (name, on) = manifest.option(typed)?;
            selection.options.insert(name.clone(), on);
        }
        selection.pinned = !request.host_toolchain
            && manifest.toolchain().is_some_and(|table| {
                table.when.iter().all(|when| {
                    selection.meets(manifest, when.get_ref(), selection.platform_name())
                })
            });
        let typed: Vec<&str> = if !request.deps.is_empty() {
            request.deps.iter().map(String::as_str).collect()
        } else if request.platform.is_some() && !manifest.raw.platform.is_empty() {
            let listed = selection.platforms(manifest).flat_map(|platform| &platform.deps);
            listed.map(|dep| dep.get_ref().as_str()).collect()
        } else {
            unconditional(manifest)
        };
        let roots = typed.into_iter().map(|typed| manifest.dep(typed).cloned());
        selection.roots = roots.collect::<Result<_>>()?;
        Ok(selection)
    }

    /// Fails unless each option that is on has what it requires, and nothing that it conflicts with.
    pub fn check_options(&self, manifest: &Manifest) -> Result<()> {
        for (name, option) in manifest.raw.options.iter().filter(|(name, _)| self.options[*name]) {
            let rules = option
                .requires
                .iter()
                .map(|other| (other, true))
                .chain(option.conflicts.iter().map(|other| (other, false)));
            for (written, wanted) in rules {
                let (other, state) = manifest.option(written.get_ref())?;
                if (self.options[other] == state) != wanted {
                    let relation = if wanted { "requires" } else { "conflicts with" };
                    let needed = if self.options[other] { "off" } else { "on" };
                    return Err(error!("option `{name}` {relation} `{written}`")
                        .hint(format!("add `--option {other}={needed}`, or `--option {name}=off`"))
                        .usage());
                }
            }
        }
        Ok(())
    }

    /// What `[audit]` asks of every file. A pinned glibc is its ceiling, unless it names one.
    pub fn policy(&self, manifest: &Manifest) -> Policy {
        let mut policy = manifest.raw.audit.policy();
        let pinned = manifest.toolchain().filter(|_| self.pinned);
        policy.max_glibc = policy.max_glibc.or(pinned.map(|table| table.glibc.clone()));
        policy
    }

    pub fn platform_name(&self) -> &str {
        self.platform.as_ref().map_or(ALL, Name::as_str)
    }

    /// The selection of `tools`, which run on this machine and have no sanitizer or the like.
    pub(super) fn of_tools<'a>(&self, tools: impl Iterator<Item = &'a Name>) -> Result<Self> {
        let (roots, instrument) = (tools.cloned().collect(), Instrument::default());
        Ok(Self {
            roots,
            target: Target::host()?,
            machine: Machine::Build,
            instrument,
            ..self.clone()
        })
    }

    pub fn options_on(&self) -> impl Iterator<Item = &Name> {
        self.options.iter().filter(|(_, on)| **on).map(|(name, _)| name)
    }

    /// The placeholders that every table of the manifest has.
    pub fn placeholders(&self) -> BTreeMap<String, String> {
        let options =
            self.options.iter().map(|(name, on)| (format!("option.{name}"), on_or_off(*on).into()));
        let mut known: BTreeMap<String, String> = options.collect();
        known.insert("platform".into(), self.platform_name().into());
        known.insert("target".into(), self.target.to_string());
        known.extend(self.product.iter().map(|name| ("product".into(), name.to_string())));
        known
    }

    /// The selected platform, or each of them under `all`.
    pub fn platforms<'a>(
        &'a self,
        manifest: &'a Manifest,
    ) -> impl Iterator<Item = &'a raw::Platform> {
        let all = manifest.raw.platform.iter();
        all.filter(|(name, _)| self.platform.as_ref().is_none_or(|chosen| chosen == *name))
            .map(|(_, platform)| platform.get_ref())
    }

    /// Whether an override's condition holds, taking `platform` as the platform.
    pub fn meets(&self, manifest: &Manifest, when: &raw::When, platform: &str) -> bool {
        let one_of = |listed: &[String], actual: &str| {
            listed.is_empty() || listed.iter().any(|name| name.eq_ignore_ascii_case(actual))
        };
        let is_set = |typed: &String| {
            let wanted = manifest.option(typed);
            wanted.is_ok_and(|(name, on)| self.options.get(name) == Some(&on))
        };
        one_of(&when.product.0, self.product.as_ref().map_or("", Name::as_str))
            && one_of(&when.platform.0, platform)
            && one_of(&when.arch.0, self.target.arch.name)
            && when.option.0.iter().all(is_set)
    }
}

/// All dependencies, but for those that are there only because another needs
/// them. Those come along when it does: not with an option off, or an SDK absent.
fn unconditional(manifest: &Manifest) -> Vec<&str> {
    let deps = &manifest.raw.deps;
    let needs_of = |name: &str| {
        let needs = deps.get(name).into_iter().flat_map(raw::Dep::possible_needs);
        needs.map(|need| need.get_ref().as_str())
    };
    let names = || deps.keys().map(Name::as_str);
    let needed: BTreeSet<&str> = names().flat_map(needs_of).collect();
    let listed = manifest
        .raw
        .platform
        .values()
        .flat_map(|platform| &platform.get_ref().deps)
        .map(|dep| dep.get_ref().as_str());
    let mut roots: Vec<&str> =
        names().filter(|name| !needed.contains(name)).chain(listed).collect();
    let (mut reached, mut pending) = (BTreeSet::new(), roots.clone());
    while let Some(name) = pending.pop() {
        if reached.insert(name) {
            pending.extend(needs_of(name));
        }
    }
    // What nothing leads to is part of a cycle, which evaluating it reports.
    roots.extend(names().filter(|name| !reached.contains(name)));
    roots
}
