//! Taking underpin up: installing it, the commands that set up a workspace, and other people's crates.

mod foreign;
mod inspect;
mod install;
mod release;
mod update;

use crate::registry::{kept, online};
