//! The build systems. A builder gives its tools, its inputs and its steps, and starts nothing.

mod autotools;
mod cmake;
mod context;
pub mod detect;
mod flags;
pub mod gather;
mod headers;
mod make;
mod makefile_text;
mod meson;
mod provided;
pub mod relocate;
mod script;
mod switches;
mod system;
pub mod table;
mod work;

use std::ops::Deref;
use std::path::Path;

use underpin_base::Result;

pub use self::cmake::exports;
pub use self::context::{BUILD_CC, Context};
pub use self::flags::{BuildFlags, Search};
pub use self::meson::absent_wraps;
pub use self::provided::{Provided, plain_name};
pub use self::switches::{Feature, Wanted, is_about};
pub use self::system::{BuildSystem, Phase, Retry, SYSTEM_FOLDERS, Step, TestFilter, Variant};
pub use self::work::{INSTALL_PREFIX, NEEDS_ROOT, Work};
use crate::manifest::builders::BuilderName;
use crate::manifest::{Manifest, raw};

#[derive(Debug, Clone)]
pub enum Builder {
    CMake(cmake::CMake),
    Meson(meson::Meson),
    Autotools(autotools::Autotools),
    Make(make::Make),
    Script(script::Script),
    None(headers::Headers),
}

impl Deref for Builder {
    type Target = dyn BuildSystem;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::CMake(builder) => builder,
            Self::Meson(builder) => builder,
            Self::Autotools(builder) => builder,
            Self::Make(builder) => builder,
            Self::Script(builder) => builder,
            Self::None(builder) => builder,
        }
    }
}

impl Builder {
    /// The builders that the entry allows. `builder` or a table of settings names one; without
    /// either, the source decides. There are none when several tables compete.
    pub fn candidates(raw: &raw::Dep) -> Vec<BuilderName> {
        use BuilderName::{Autotools, Cmake, Make, Meson, Script};
        let tables = [
            raw.cmake.as_ref().map(|_| Cmake),
            raw.meson.as_ref().map(|_| Meson),
            raw.autotools.as_ref().map(|_| Autotools),
            raw.make.as_ref().map(|_| Make),
            raw.script.as_ref().map(|_| Script),
        ];
        match (raw.builder, &Vec::from_iter(tables.into_iter().flatten())[..]) {
            (Some(name), _) | (None, &[name]) => vec![name],
            (None, []) => vec![Cmake, Meson, Autotools, Make, BuilderName::None],
            _ => Vec::new(),
        }
    }

    /// The builder with what only the unpacked project can tell.
    pub fn fitted_to(&self, project: &Path) -> Self {
        match self {
            Self::Autotools(builder) => Self::Autotools(builder.fitted_to(project)),
            other => other.clone(),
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
            BuilderName::Make => make::Make::read(raw, manifest, variant).map(Self::Make),
            BuilderName::Script => script::Script::read(raw, manifest).map(Self::Script),
            BuilderName::None => Ok(Self::None(headers::Headers)),
        }
    }
}
