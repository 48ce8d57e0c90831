//! `package` and `env`, judged by the programs that consume their output.

mod bundles;
mod consumers;
mod contents;
mod formats;
mod judges;
mod managers;
mod root;
mod settings;
mod shipping;
mod spec;
