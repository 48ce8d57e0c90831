//! What to build, in which order and under which keys.
//!
//! [`declare`] needs only the manifest. The [`Planner`] adds this machine's SDKs, toolchain and
//! files, and gives a [`Plan`] that nothing changes afterwards.

mod declared;
mod dep;
pub mod edit;
mod evaluate;
mod instrument;
mod key;
mod overrides;
mod placeholders;
mod planner;
mod selection;
mod unit;

pub use self::declared::{Declared, declare, declare_with_tools};
pub use self::dep::{Compile, Dep, Install, Recipe};
pub use self::instrument::{Instrument, Sanitizer};
pub use self::key::{Hashes, is_for_staging};
pub use self::planner::Planner;
pub use self::selection::{Machine, Request, Selection};
pub use self::unit::{Plan, Unit};
