//! A toolchain from pins. All that a plan needs follows from the lock file, so it need not be installed yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use underpin_base::{Host, Result};

use super::probe::Probe;
use super::{Compiler, Language, OwnCompilers, Programs, TargetSetup, Toolchain, setting};
use crate::cache::Cache;
use crate::manifest::numbers;
use crate::pins::Pins;
use crate::store::Input;

impl Toolchain {
    pub fn pinned(host: &Host, pins: Arc<Pins>) -> Self {
        let target = pins.target;
        // Level 3 needs `__builtin_dynamic_object_size`, and headers that know that GCC has it.
        let fortifies_fully = numbers(pins.gcc_version()) >= numbers("12")
            && numbers(&pins.glibc.to_string()) >= numbers("2.35");
        let ignored =
            Language::SELECTED.into_iter().filter_map(|language| setting(host, language, target));
        let notes = ignored.map(|(name, _)| format!("{name} is ignored for the dependencies, because the manifest pins the toolchain; `--toolchain host` uses it"));
        let compilers = [(Language::C, "gcc"), (Language::Cxx, "g++")]
            .map(|(language, name)| (language, Compiler::plain(pins.program(name))));
        Self {
            target,
            programs: Programs {
                compilers: compilers.into(),
                search_path: [pins.root.join("bin")]
                    .into_iter()
                    .chain(host.search_path())
                    .collect(),
                sysroot: None,
                variables: BTreeMap::new(),
                secrets: BTreeMap::new(),
            },
            setup: TargetSetup::default(),
            launcher: Self::launcher_of(host, target),
            notes: notes.collect(),
            probe: Probe {
                identity: vec![Input::new("toolchain", pins.id).noted(pins.title())],
                fortify_level: if fortifies_fully { 3 } else { 2 },
                objcopy: pins.program("objcopy"),
                strip: pins.program("strip"),
                archiver: pins.program("ar"),
                ..Probe::default()
            },
            pins: Some(pins),
        }
    }

    /// The toolchain of a dependency that names compilers. Each replaces that of its own language.
    pub fn with(&self, own: &OwnCompilers, host: &Host, cache: &Cache) -> Result<Self> {
        let named = Self::detect(host, self.target, &self.setup, own, cache)?;
        let Some(pins) = self.pins.as_ref().filter(|_| own.len() < Language::SELECTED.len()) else {
            return Ok(named);
        };
        let mut mixed = self.clone();
        for language in own.keys() {
            let mut compiler = named.programs.compilers[language].clone();
            let kind = Probe::kind_of(*language);
            let identity = named.identity().iter().find(|input| input.kind == kind);
            if identity.is_some_and(|input| input.note.contains("Clang")) {
                compiler.arguments.extend(pins.clang_flags());
            }
            mixed.programs.compilers.insert(*language, compiler);
            mixed.probe.identity.extend(identity.cloned());
        }
        mixed.programs.variables = named.programs.variables;
        mixed.probe.stamps = named.probe.stamps;
        Ok(mixed)
    }

    /// Whether every compiler is a pinned one.
    pub fn is_all_pinned(&self) -> bool {
        self.programs.compilers.values().all(|compiler| self.is_pinned(compiler))
    }

    pub(super) fn is_pinned(&self, compiler: &Compiler) -> bool {
        self.pins.as_ref().is_some_and(|pins| compiler.program.starts_with(&pins.root))
    }
}
