//! Rewrites a command of nvcc. Its host compiler is the wrapper again, which hardens and records the host code.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use underpin_base::{Result, files};

use super::places::Places;
use super::settings::{Gpu, Nvcc, WrapperSettings};
use crate::toolchain::Language;

const HOST: [&str; 2] = ["-ccbin", "--compiler-bindir"];
const ARCH: [&str; 6] =
    ["-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code"];
/// With these the project wants the intermediate files where it has asked.
const KEEPS: [&str; 6] =
    ["-keep", "--keep", "-save-temps", "--save-temps", "-keep-dir", "--keep-dir"];
const TEMPORARY: [&str; 2] = ["-objtemp", "--objdir-as-tempdir"];

/// A command that is ready to run.
pub(super) struct NvccCommand {
    pub(super) arguments: Vec<OsString>,
    /// The folder for its intermediate files, whose names end up in the output.
    pub(super) scratch: Option<PathBuf>,
}

/// Each word with its option's name, and with its value if that is one of the options read here.
fn options(arguments: &[OsString]) -> Vec<(String, String, &[OsString])> {
    let (mut found, mut rest) = (Vec::new(), arguments);
    while let Some(word) = rest.first() {
        let word = word.to_string_lossy();
        let (name, value) = word.split_once('=').unwrap_or((&word, ""));
        let takes_value = HOST.contains(&name)
            || ARCH.contains(&name)
            || name.starts_with("-X")
            || name.starts_with("--") && name.ends_with("-options")
            || ["-o", "--output-file", "-optf", "--options-file", "-MT", "-MF"].contains(&name);
        let length = if takes_value && !word.contains('=') { rest.len().min(2) } else { 1 };
        let value = if length == 2 { rest[1].to_string_lossy() } else { value.into() };
        found.push((name.to_owned(), value.into_owned(), &rest[..length]));
        rest = &rest[length..];
    }
    found
}

/// An options file is opened only if it names a host compiler or an architecture.
fn with_options_files(arguments: &[OsString], folder: &Path) -> Vec<OsString> {
    let mut all = Vec::new();
    for (name, value, words) in options(arguments) {
        let is_file = ["-optf", "--options-file"].contains(&&*name);
        let text = is_file.then(|| fs_err::read_to_string(folder.join(value)).ok()).flatten();
        let inner = Vec::from_iter(
            text.iter().flat_map(|text| shlex::Shlex::new(text)).map(OsString::from),
        );
        if options(&inner)
            .iter()
            .any(|(name, ..)| HOST.contains(&&**name) || ARCH.contains(&&**name))
        {
            all.extend(inner);
        } else {
            all.extend_from_slice(words);
        }
    }
    all
}

/// Applies the prefix maps to the arguments of ptxas or fatbinary, and to the PTX that nvcc has just made for them.
pub(super) fn mapped(arguments: &[OsString], settings: &WrapperSettings) -> Result<Vec<OsString>> {
    let maps = settings
        .flags
        .prefix_maps
        .iter()
        .filter_map(|flag| flag.split_once('=')?.1.rsplit_once('='));
    let map = |text: &[u8]| {
        maps.clone().fold(text.to_vec(), |text, (old, new)| {
            files::replace_bytes(&text, old.as_bytes(), new.as_bytes())
        })
    };
    let mut all = Vec::new();
    for word in arguments {
        let text = word.to_string_lossy();
        let file = Path::new(text.rsplit_once("file=").map_or(&*text, |(_, file)| file));
        if text.ends_with(".ptx") && file.starts_with(settings.work.join("tmp")) && file.is_file() {
            let old = fs_err::read(file)?;
            let new = map(&old);
            if new != old {
                files::replace(file, &new[..])?;
            }
        }
        all.push(if text.starts_with("--ident=") {
            OsString::from_vec(map(word.as_encoded_bytes()))
        } else {
            word.clone()
        });
    }
    Ok(all)
}

impl Nvcc {
    pub(super) fn command(
        &self,
        arguments: &[OsString],
        gpu: &Gpu,
        places: &Places<'_>,
        probing: bool,
    ) -> Result<NvccCommand> {
        let given = with_options_files(arguments, places.folder);
        let mut all: Vec<OsString> = vec!["-ccbin".into(), self.host.clone().into()];
        let (mut has_arch, mut keeps, mut has_seed) = (false, false, false);
        let (mut identity, mut stems, mut has_twins) = (Vec::new(), BTreeSet::new(), false);
        for (name, value, words) in options(&given) {
            if HOST.contains(&&*name) || TEMPORARY.contains(&&*name) {
                continue;
            }
            if ARCH.contains(&&*name) {
                if value == "native"
                    && gpu.overrules_native("-arch=native", &gpu.archs.gencode(), probing)?
                {
                    continue;
                }
                has_arch = true;
            }
            keeps |= KEEPS.contains(&&*name);
            has_seed |= name.ends_with("-frandom-seed");
            if ["-o", "--output-file"].contains(&&*name) {
                identity.push(value);
            } else if !name.starts_with('-') {
                let path = Path::new(&name);
                has_twins |= Language::of_source(path).is_some()
                    && !stems.insert(path.file_stem().map(ToOwned::to_owned));
                identity.push(name);
            }
            all.extend_from_slice(words);
        }
        if identity.is_empty() {
            return Ok(NvccCommand { arguments: all, scratch: None });
        }
        // What follows `--run-args` is not nvcc's, so the additions go in front.
        let mut added = if has_arch { Vec::new() } else { gpu.archs.gencode() };
        let identity = places.identity(&identity);
        if self.takes_seed && !has_seed {
            added.push(format!("--frandom-seed=0x{}", &identity[..8]));
        }
        // A hash of this path is in the names of symbols. Two sources of one name need their own.
        if self.takes_path && !has_twins {
            let option = format!("--orig_src_path_name=/{identity}");
            added.extend(["-Xcudafe".to_owned(), option.clone(), "-Xcicc".to_owned(), option]);
        }
        // Kept files are named after their source, and others after the process.
        let scratch = (!keeps && !has_twins)
            .then(|| places.work.join("tmp").join(format!("nvcc-{identity}")));
        if let Some(folder) = &scratch {
            files::remove(folder)?;
            fs_err::create_dir_all(folder)?;
            added.extend(["--keep".to_owned(), format!("--keep-dir={}", folder.display())]);
        }
        all.splice(..0, added.into_iter().map(OsString::from));
        Ok(NvccCommand { arguments: all, scratch })
    }
}
