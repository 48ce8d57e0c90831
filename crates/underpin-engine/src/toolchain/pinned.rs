//! A toolchain from pins. All that a plan needs follows from the lock file, so it need not be installed yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use underpin_base::Host;

use super::probe::Probe;
use super::{Compiler, Programs, TargetSetup, Toolchain, Variables, setting};
use crate::manifest::numbers;
use crate::pins::Pins;
use crate::store::Input;

impl Toolchain {
    pub fn pinned(host: &Host, pins: Arc<Pins>) -> Self {
        let target = pins.target;
        // Level 3 needs `__builtin_dynamic_object_size`, and headers that know that GCC has it.
        let fortifies_fully = numbers(pins.gcc_version()) >= numbers("12")
            && numbers(&String::from(pins.glibc.clone())) >= numbers("2.35");
        let ignored =
            ["CC", "CXX"].into_iter().filter_map(|variable| setting(host, variable, target));
        Self {
            target,
            programs: Programs {
                cc: Compiler::plain(pins.program("gcc")),
                cxx: Some(Compiler::plain(pins.program("g++"))),
                search_path: [pins.root.join("bin")].into_iter().chain(host.search_path()).collect(),
                sysroot: None,
                variables: Variables::new(),
                secrets: Default::default(),
            },
            setup: TargetSetup::default(),
            launcher: Self::launcher_of(host, target),
            notes: ignored.map(|(name, _)| format!("{name} is ignored for the dependencies, because the manifest pins the toolchain; `--toolchain host` uses it")).collect(),
            probe: Probe {
                identity: vec![Input::new("toolchain", pins.id).noted(pins.title())],
                unsupported: Vec::new(),
                fortify_level: if fortifies_fully { 3 } else { 2 },
                objcopy: pins.program("objcopy"),
                strip: pins.program("strip"),
                archiver: pins.program("ar"),
                needs_variables: false, wrapped: None, behind_wrapper: None,
                outside_sysroot: Vec::new(),
                stamps: BTreeMap::new(),
            },
            pins: Some(pins),
        }
    }
}
