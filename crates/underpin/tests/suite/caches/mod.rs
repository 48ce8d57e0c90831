//! Many machines, or many runs on one: the settings of remote caches, and keeping the cache small.

mod faults;
mod folder;
mod gc;
mod settings;
mod signing;
