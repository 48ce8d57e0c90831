//! `package` and `env`, judged by the programs that consume their output.

mod bundles;
mod consumers;
mod formats;
mod judges;
mod root;
mod settings;
mod spec;
