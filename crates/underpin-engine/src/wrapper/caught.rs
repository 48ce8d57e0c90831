//! Chooses the role for a compiler that the watcher has caught under a name of its own.

use std::path::Path;

use underpin_base::{Error, Result, files, process};

use super::run::Wrapper;
use super::settings::{HINT, Role};
use crate::toolchain::{Compiler, Language};

impl Wrapper<'_> {
    /// The role for a compiler that the watcher has caught. `None` is for a stranger.
    pub(super) fn role_of(&self, program: &Path) -> Result<Option<Role>> {
        if let Some(Role::Skip) = self.settings.roles.get(&files::name_of(program)) {
            return Ok(Some(Role::Skip));
        }
        let (selected, named) = (self.selected_for(program), Language::of_compiler(program));
        let language = match (selected, named) {
            (None, Some(Language::Nasm)) => return Ok(Some(Role::Nasm(program.to_owned()))),
            (None, Some(Language::Cuda)) => return self.own_nvcc(program).map(Some),
            (None, Some(Language::Fortran))
                if self.settings.processor.is_none() && self.is_stranger(program) =>
            {
                let shown = program.display();
                return Err(Error::new(format!(
                    "{shown} is the host's Fortran compiler, and the toolchain is pinned"
                )));
            }
            (None, _) if self.is_stranger(program) => return Ok(None),
            (Some(Language::Hip), _) => Language::Hip,
            _ => named.or(selected).unwrap_or(Language::C),
        };
        Ok(Some(Role::Compiler(
            language,
            Compiler { program: program.to_owned(), arguments: Vec::new() },
        )))
    }

    /// To a build, any other nvcc is as good as absent, so that it goes the same way on every machine.
    fn own_nvcc(&self, program: &Path) -> Result<Role> {
        let shown = program.display();
        match self.settings.roles.values().find(|role| matches!(role, Role::Nvcc(_))) {
            Some(role @ Role::Nvcc(own))
                if program.canonicalize().is_ok_and(|real| real == own.program) =>
            {
                Ok(role.clone())
            }
            Some(_) => Err(Error::new(format!(
                "{shown} is not the nvcc of the toolkit in `needs`\n{HINT}give the project that toolkit's folder, which is `{{deps.NAME.root}}`"
            ))),
            None => Err(Error::new(format!("{shown} is not of a CUDA toolkit in `needs`"))),
        }
    }

    /// The language for which this program is the toolchain's compiler.
    fn selected_for(&self, program: &Path) -> Option<Language> {
        let compilers = || {
            self.settings.roles.values().filter_map(|role| match role {
                Role::Compiler(language, own) => Some((*language, &own.program)),
                _ => None,
            })
        };
        let by_file = || {
            let real = program.canonicalize().ok()?;
            compilers().find(|(_, own)| own.canonicalize().is_ok_and(|own| own == real))
        };
        compilers().find(|(_, own)| *own == program).or_else(by_file).map(|(language, _)| language)
    }

    /// Whether a compiler that the project has chosen is for another machine, or is not the pinned one.
    fn is_stranger(&self, program: &Path) -> bool {
        // The pinned toolchains lie among the work folders.
        if program
            .canonicalize()
            .is_ok_and(|real| real.starts_with(files::folder_of(&self.settings.work)))
        {
            return false;
        }
        let Some(processor) = &self.settings.processor else { return true };
        let machine = process::text(self.command(program.as_ref()).arg("-dumpmachine"));
        !machine.is_ok_and(|machine| machine.starts_with(processor) && machine.contains("linux"))
    }
}
