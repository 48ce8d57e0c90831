//! Gives a build its compilers for CUDA, HIP, Fortran and NASM.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::listing::Listing;
use underpin_base::{Host, Name, Result, Task, error, files, process};

use super::job::Job;
use super::shims;
use crate::manifest::Rule;
use crate::pins::target_folders;
use crate::sdk::link_path;
use crate::toolchain::{Compiler, Language, Variables, cuda_version};
use crate::wrapper::{Gpu, Nvcc, Role};

/// The name on `PATH` of the Clang behind hipcc. CMake refuses hipcc itself.
const HIP_CLANG: &str = "hip-clang++";

/// The programs of a CUDA toolkit that put the paths of `-lineinfo` into device code.
const STAGES: [&str; 2] = ["ptxas", "fatbinary"];

#[derive(Default)]
pub(super) struct Languages {
    /// The wrapper's link for each.
    pub(super) compilers: BTreeMap<Language, PathBuf>,
    pub(super) roles: BTreeMap<String, Role>,
    pub(super) variables: Variables,
    pub(super) gpu: Gpu,
}

impl Languages {
    /// The build's needs are laid out. `source` lists its files.
    pub(super) fn set_up(
        job: &Job<'_>,
        source: &Listing,
        host: &Host,
        task: &Task<'_>,
    ) -> Result<Self> {
        let (Job { unit, work, .. }, mut this) = (job, Self::default());
        let toolchain = &unit.toolchain;
        this.gpu.allows_native = unit.dep.policy.waives(Rule::NativeCpu);
        if unit.may_compile_for_gpu() {
            this.gpu.archs = job.recipe.gpu_archs.clone();
        }
        if let Some((name, root)) = toolkit(job, Language::Cuda)? {
            this.add_cuda(job, name, root, task)?;
        }
        let own = toolchain.programs.compilers.values().map(|compiler| &compiler.program);
        let mut hipcc = own.into_iter().find(|program| Language::Hip.is_driver(program)).cloned();
        if let Some((_, root)) = toolkit(job, Language::Hip)? {
            hipcc = hipcc.or(Language::Hip.driver_in(root));
            // hipcc hands the variable to Clang, and takes it for a sign of AMD's own layout.
            if root != Path::new("/usr") {
                this.name_root(Language::Hip, root);
            }
        }
        if let Some(hipcc) = hipcc {
            this.add_hip(job, hipcc)?;
        }
        let has = |language: Language| {
            source.keys().any(|path| Language::of_source(path) == Some(language))
        };
        if let Some(program) = toolchain.fortran(host).filter(|_| has(Language::Fortran)) {
            let arguments = toolchain.setup.sysroot_flags(toolchain.target);
            this.add(
                job,
                Language::Fortran,
                "gfortran",
                Role::Compiler(Language::Fortran, Compiler { program, arguments }),
            );
            this.variables.insert("F77".to_owned(), "gfortran".to_owned());
        }
        // The watcher catches any other, and leaves alone what lies in the work folder.
        let given = [work.tools(), work.needs()].map(|tree| tree.join("bin/nasm"));
        if let Some(program) = given.into_iter().find(|program| program.is_file()) {
            this.add(job, Language::Nasm, "nasm", Role::Nasm(program));
        }
        Ok(this)
    }

    fn add(&mut self, job: &Job<'_>, language: Language, name: &str, role: Role) {
        self.roles.insert(name.to_owned(), role);
        self.compilers.insert(language, job.work.bin().join(name));
        self.variables.insert(language.row().variable.to_owned(), name.to_owned());
    }

    fn name_root(&mut self, language: Language, root: &Path) {
        for name in language.row().toolkit.iter().flat_map(|toolkit| toolkit.variables) {
            self.variables.insert((*name).to_owned(), root.display().to_string());
        }
    }

    fn add_cuda(&mut self, job: &Job<'_>, name: &Name, root: &Path, task: &Task<'_>) -> Result<()> {
        let (toolchain, work) = (&job.unit.toolchain, &job.work);
        let names = shims::compiler_names(toolchain);
        let Some((link, cxx)) =
            names.get(&Language::Cxx).zip(toolchain.programs.compilers.get(&Language::Cxx))
        else {
            return Ok(());
        };
        let program = files::resolve(&root.join("bin/nvcc"))?;
        // A toolkit may be named by its folder for one target, which has only a link to nvcc.
        let has_profile = program.with_file_name("nvcc.profile").is_file();
        let root = if has_profile { files::folder_of(files::folder_of(&program)) } else { root };
        let (mut seen, mut called) = (root.to_owned(), program.clone());
        if root != Path::new("/usr") {
            seen = work.needs().join(link_path(name));
            let declared = &job.unit.toolkits[name];
            if files::resolve(declared)? != root {
                mirror(declared, &seen, job)?;
                seen = work.needs().join(link_path(name)).with_extension("whole");
            }
            mirror(root, &seen, job)?;
            if has_profile {
                called = seen.join("bin/nvcc");
            }
        }
        let ask = |arguments: &[&str]| {
            let mut command = toolchain.programs.command(&program);
            command.current_dir(work.root.join("tmp")).env("TMPDIR", work.root.join("tmp"));
            command.arg("-ccbin").arg(&cxx.program).args(arguments);
            let mut said = String::new();
            process::stream(command, process::Streams::Both, &mut |line| said.push_str(line))
                .map(|_| said)
        };
        let takes_seed = ask(&["--help"])?.contains("--frandom-seed");
        let takes_path = ask(&["--dryrun", "-c", "probe.cu"])?.contains("--orig_src_path_name");
        if !takes_seed {
            task.warn("this nvcc has no --frandom-seed, which came with CUDA 12.9, so two builds may differ");
        }
        for stage in STAGES {
            self.roles.insert(stage.to_owned(), Role::NvccStage(root.join("bin").join(stage)));
        }
        let nvcc = Nvcc { program, called, host: work.bin().join(link), takes_seed, takes_path };
        self.add(job, Language::Cuda, "nvcc", Role::Nvcc(nvcc));
        // Projects look for the rest of the toolkit beside its compiler.
        let driver = seen.join("bin/nvcc");
        for variable in [Language::Cuda.row().variable, "NVCC"] {
            self.variables.insert(variable.to_owned(), driver.display().to_string());
        }
        self.compilers.insert(Language::Cuda, driver);
        self.name_root(Language::Cuda, &seen);
        Ok(())
    }

    fn add_hip(&mut self, job: &Job<'_>, hipcc: PathBuf) -> Result<()> {
        // Without this, hipcc builds for the GPUs of this machine.
        self.variables.insert("HCC_AMDGPU_TARGET".to_owned(), self.gpu.archs.amd().join(","));
        let mut command = job.unit.toolchain.programs.command(&hipcc);
        command.envs(&self.variables).envs(&job.recipe.env).env("HIPCC_VERBOSE", "1").args([
            "--version",
            "-c",
            "probe.hip",
        ]);
        let said = process::text(&mut command)?;
        let line = said.lines().find_map(|line| line.strip_prefix("hipcc-cmd:"));
        let mut words = shlex::Shlex::new(line.unwrap_or_default());
        let Some(clang) = words.next() else {
            return Err(error!("{} does not say which compiler it runs", hipcc.display()));
        };
        // CMake runs that Clang itself, which must then be told where the rest of ROCm lies.
        let places = words.filter(|word| word.starts_with("--rocm-") || word.starts_with("--hip-"));
        self.variables.insert(
            "HIPFLAGS".to_owned(),
            Vec::from_iter(places.map(|word| process::quote(&word))).join(" "),
        );
        let clang = Compiler { program: clang.into(), arguments: Vec::new() };
        self.variables
            .insert(Language::Hip.row().variable.to_owned(), clang.program.display().to_string());
        self.compilers.insert(Language::Hip, clang.program.clone());
        self.roles.insert(HIP_CLANG.to_owned(), Role::Compiler(Language::Hip, clang));
        self.roles.insert("hipcc".to_owned(), Role::Driver(hipcc));
        Ok(())
    }
}

/// The SDK among a build's needs that has a compiler for `language`. A direct need comes first.
fn toolkit<'a>(job: &Job<'a>, language: Language) -> Result<Option<(&'a Name, &'a Path)>> {
    let all = job.unit.toolkits.iter().filter(|(_, root)| language.driver_in(root).is_some());
    let mut found = Vec::from_iter(all.map(|(name, root)| (name, root.as_path())));
    // The system's folder may have the compilers of other SDKs too.
    found.retain(|(name, _)| {
        let sdk = job
            .given
            .needs
            .iter()
            .find(|(need, _)| need == name)
            .and_then(|(_, need)| need.output.sdk.as_ref());
        sdk.is_none_or(|sdk| sdk.languages.iter().any(|title| title == language.row().title))
    });
    if found.iter().any(|(name, _)| job.unit.dep.needs.contains(name)) {
        found.retain(|(name, _)| job.unit.dep.needs.contains(name));
    }
    found.dedup_by_key(|(_, root)| *root);
    match found[..] {
        [(first, _), (second, _), ..] => {
            Err(error!("{first} and {second} both have a {} compiler", language.row().title)
                .hint("list only the one to use in this dependency's `needs`"))
        }
        _ => Ok(found.first().copied()),
    }
}

/// Puts a folder of links in the place of the link to a CUDA toolkit. It has NVIDIA's usual layout, and its
/// nvcc is the wrapper. nvcc then knows the toolkit only by paths in the work folder.
fn mirror(root: &Path, place: &Path, job: &Job<'_>) -> Result<()> {
    if place.is_symlink() || !place.exists() {
        files::remove(place)?;
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for entry in fs_err::read_dir(root.join(&folder))? {
                let path = folder.join(entry?.file_name());
                let is_opened = path == Path::new("bin")
                    || path == Path::new("targets")
                    || folder == Path::new("targets");
                if is_opened && root.join(&path).is_dir() {
                    pending.push(path);
                } else {
                    files::link(root.join(&path), &place.join(&path))?;
                }
            }
        }
        let targets = target_folders(job.unit.toolchain.target.arch.name);
        let own = targets.into_iter().find(|folder| root.join(folder).is_dir()).unwrap_or_default();
        for (usual, name) in [("include", "include"), ("lib64", "lib")] {
            if !place.join(usual).exists() && place.join(&own).join(name).exists() {
                files::link(own.join(name), &place.join(usual))?;
            }
        }
        // Meson looks for the version in the headers, and follows no link to them.
        if let Some(version) = cuda_version(root).filter(|_| !place.join("version.txt").exists()) {
            fs_err::write(place.join("version.txt"), format!("CUDA Version {version}\n"))?;
        }
        for name in
            STAGES.iter().chain(&["nvcc"]).filter(|name| place.join("bin").join(name).exists())
        {
            let (program, wrapper) = (place.join("bin").join(name), job.work.bin().join(name));
            files::remove(&program)?;
            fs_err::write(
                &program,
                format!("#!/bin/sh\nexec {} \"$@\"\n", process::quote(&wrapper.to_string_lossy())),
            )?;
            files::set_mode(&program, true)?;
        }
    }
    Ok(())
}
