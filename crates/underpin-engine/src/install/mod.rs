//! Gets one audited artifact for each unit of a plan, by keeping, restoring or building it, and lays out the prefix.

mod compile;
mod foreign;
mod freshness;
mod installer;
mod kept;
mod link_file;
pub mod lock_file;
mod observed;
mod prebuilt;
pub mod prefix;
mod private;
mod run;
mod sharing;
mod versions;

pub use self::freshness::{Assessment, Freshness};
pub use self::installer::{BuildOptions, Installer, Outcome, Status};
pub use self::kept::keep;
pub use self::link_file::{link_files, search_folders};
pub use self::prebuilt::sdk_status;
pub use self::prefix::{Member, Prefix};
pub use self::private::refuse_private_files;
pub use self::versions::check_versions;
