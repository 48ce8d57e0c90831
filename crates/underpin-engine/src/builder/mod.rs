//! The build systems. A builder gives its tools, its inputs and its steps, and starts nothing.

mod autotools;
mod cmake;
mod context;
mod flags;
mod meson;
pub mod relocate;
mod system;
pub mod table;
mod work;

use std::ops::Deref;

use underpin_base::Result;

pub use self::context::Context;
pub use self::flags::{BuildFlags, Search};
pub use self::system::{BuildSystem, Phase, Step, TestFilter, Variant};
pub use self::work::{INSTALL_PREFIX, NEEDS_ROOT, WRAPPER, Work};
use crate::manifest::builders::BuilderName;
use crate::manifest::{Manifest, raw};

#[derive(Debug, Clone)]
pub enum Builder {
    CMake(cmake::CMake),
    Meson(meson::Meson),
    Autotools(autotools::Autotools),
}

impl Deref for Builder {
    type Target = dyn BuildSystem;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::CMake(builder) => builder,
            Self::Meson(builder) => builder,
            Self::Autotools(builder) => builder,
        }
    }
}

impl Builder {
    /// A table of settings names its builder, so `builder` is needed only without one.
    /// `None` means that there are several tables, and no choice among them.
    pub fn chosen(raw: &raw::Dep) -> Option<BuilderName> {
        let tables = [
            raw.cmake.as_ref().map(|_| BuilderName::Cmake),
            raw.meson.as_ref().map(|_| BuilderName::Meson),
            raw.autotools.as_ref().map(|_| BuilderName::Autotools),
        ];
        match (raw.builder, &Vec::from_iter(tables.into_iter().flatten())[..]) {
            (Some(name), _) | (None, &[name]) => Some(name),
            (None, []) => Some(BuilderName::Cmake),
            _ => None,
        }
    }

    pub fn read(
        name: BuilderName,
        raw: &raw::Dep,
        manifest: &Manifest,
        variant: Variant<'_>,
    ) -> Result<Self> {
        match name {
            BuilderName::Cmake => cmake::CMake::read(raw, manifest, variant).map(Self::CMake),
            BuilderName::Meson => meson::Meson::read(raw, manifest, variant).map(Self::Meson),
            BuilderName::Autotools => {
                autotools::Autotools::read(raw, manifest, variant).map(Self::Autotools)
            }
        }
    }
}
