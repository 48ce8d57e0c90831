//! From the manifest to the prefix. It runs no Cargo, writes no package and reads no argument.
//!
//! This crate is a part of underpin and promises nothing: any release may change any item.

#![allow(missing_docs, reason = "items are public only for the other crates of underpin")]

pub mod audit;
pub mod builder;
pub mod cache;
pub mod fetch;
pub mod host_files;
pub mod install;
pub mod loading;
pub mod manifest;
pub mod need_files;
pub mod pins;
pub mod plan;
pub mod remote;
pub mod runner;
pub mod sdk;
pub mod stage;
pub mod store;
pub mod toolchain;
pub mod watcher;
pub mod wrapper;
