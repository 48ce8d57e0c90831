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

use std::sync::Arc;

use underpin_base::Result;

pub use self::cmake::exports;
pub use self::context::{BUILD_CC, Context};
pub use self::flags::{BuildFlags, Search};
pub use self::meson::absent_wraps;
pub use self::provided::{Provided, plain_name};
pub use self::switches::{Feature, Wanted, is_about};
pub use self::system::{Builder, Phase, Retry, SYSTEM_FOLDERS, Step, TestFilter, Variant};
pub use self::work::{INSTALL_PREFIX, NEEDS_ROOT, Work};
use crate::manifest::builders::BuilderName;
use crate::manifest::{Manifest, raw};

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

pub fn read(
    name: BuilderName,
    raw: &raw::Dep,
    manifest: &Manifest,
    variant: Variant<'_>,
) -> Result<Builder> {
    Ok(match name {
        BuilderName::Cmake => Arc::new(cmake::CMake::read(raw, manifest, variant)?),
        BuilderName::Meson => Arc::new(meson::Meson::read(raw, manifest, variant)?),
        BuilderName::Autotools => Arc::new(autotools::Autotools::read(raw, manifest, variant)?),
        BuilderName::Make => Arc::new(make::Make::read(raw, manifest, variant)?),
        BuilderName::Script => Arc::new(script::Script::read(raw, manifest)?),
        BuilderName::None => Arc::new(headers::Headers),
    })
}
