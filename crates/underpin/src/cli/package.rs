//! The flags of `package`, `env` and `clean`.

use std::path::PathBuf;

use clap::Args;
use underpin_base::Result;
use underpin_engine::manifest::package::{AUTO, Component};

use super::flags::{Install, one_of};
use crate::commands;
use crate::commands::env::Shell;
use crate::package::{Format, PackageOptions, SiteChoice};
use crate::workspace::Workspace;

#[derive(Debug, Args)]
pub(crate) struct Package {
    /// What to write; can be repeated, or separated by commas
    #[arg(long = "format", value_name = "FORMAT", num_args = 1.., value_delimiter = ',', default_value = "tar.gz")]
    formats: Vec<Format>,
    /// Where the packages go [default: dist in Cargo's target folder]
    #[arg(long, value_name = "DIR")]
    dist: Option<PathBuf>,
    /// Make a separate package of each of these [default: the manifest's `package.split`]
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',', value_parser = one_of::<Component>(&["lib", "dev", "bin", "debug"]))]
    split: Option<Vec<Component>>,
    #[command(flatten)]
    site: Site,
    /// Print the spec template with its placeholders filled, and build nothing
    #[arg(long, conflicts_with = "json")]
    print_spec: bool,
    #[command(flatten)]
    install: Install,
}

#[derive(Debug, Args)]
pub(crate) struct Env {
    /// The shell to print for
    #[arg(long, value_name = "SHELL", default_value = "sh")]
    shell: Shell,
    /// Print each variable's whole new value as JSON
    #[arg(long, conflicts_with = "shell")]
    json: bool,
    /// Print commands with which gdb finds the symbols and sources of the dependencies
    #[arg(long, conflicts_with_all = ["shell", "json", "site"])]
    gdb: bool,
    #[command(flatten)]
    site: Site,
}

#[derive(Debug, Args)]
pub(crate) struct Clean {
    /// Only these dependencies' files in the prefix
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only the packages, wherever they were written
    #[arg(long, conflicts_with = "names")]
    packages: bool,
}

#[derive(Debug, Args)]
struct Site {
    /// Add the settings of this site of the manifest; `auto` chooses one by the host's name
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
}

impl Site {
    fn choice(self) -> Option<SiteChoice> {
        self.site.map(|name| match name.as_str() {
            AUTO => SiteChoice::ByHost(rustix::system::uname().nodename().to_string_lossy().into()),
            _ => SiteChoice::Named(name),
        })
    }
}

impl Package {
    pub(super) fn run(self, workspace: &Workspace<'_>) -> Result<()> {
        if self.print_spec {
            return commands::package::print_spec(workspace);
        }
        let options = PackageOptions {
            formats: self.formats.into_iter().collect(),
            dist: self.dist,
            split: self.split,
            site: self.site.choice(),
        };
        commands::package::run(
            workspace,
            &super::flags::install(workspace.host, self.install),
            &options,
        )
    }
}

impl Env {
    pub(super) fn run(self, workspace: &Workspace<'_>) -> Result<()> {
        if self.gdb {
            return commands::gdb::run(workspace);
        }
        let shell = (!self.json).then_some(self.shell);
        commands::env::run(workspace, shell, self.site.choice().as_ref())
    }
}

impl Clean {
    pub(super) fn run(self, workspace: &Workspace<'_>) -> Result<()> {
        match (self.packages, &self.names[..]) {
            (true, _) => commands::clean::packages(workspace),
            (false, []) => commands::clean::everything(workspace),
            (false, names) => commands::clean::deps(workspace, names),
        }
    }
}
