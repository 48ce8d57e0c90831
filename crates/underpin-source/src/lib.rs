//! Downloads, archives and patches: bytes go in, and a source tree comes out. It knows no manifest.
//!
//! This crate is a part of underpin and promises nothing: any release may change any item.

#![allow(missing_docs, reason = "items are public only for the other crates of underpin")]

pub mod archive;
mod folder;
pub mod http;
pub mod ignored;
pub mod lfs;
pub mod licence;
pub mod patch;
mod place;

pub use self::folder::Folder;
pub use self::place::{Pinned, Place};
