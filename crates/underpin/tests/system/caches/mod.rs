//! Many machines: remote caches and launchers, with real servers.

mod bad_entries;
mod bad_servers;
mod launchers;
mod s3;
pub mod servers;
mod signing;
mod webdav;
