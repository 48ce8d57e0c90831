//! `completions`: the script that makes a shell complete `underpin`'s commands and flags.

use clap_complete::Shell;
use underpin_base::{Reporter, Result};

pub(crate) fn run(reporter: &Reporter, shell: Shell, mut cli: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "underpin", &mut script);
    reporter.data(String::from_utf8_lossy(&script).trim_end())
}
