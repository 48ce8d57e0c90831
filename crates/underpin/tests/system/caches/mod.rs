//! Many machines: remote caches and launchers, with real servers.

mod bad_entries;
mod bad_servers;
mod launchers;
mod s3;
mod servers;
mod signing;
mod webdav;
