//! Tests that start no build: planning, keys, the audit's rules, and the order of the modules.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod audit;
mod fixture;
mod imports;
mod keys;
mod layers;
mod planning;
