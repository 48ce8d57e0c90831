//! Asks CMake what the targets that a package exports give to a program that links them.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::{Error, Result, files};

use super::{defines, target_defines};
use crate::builder::{Context, INSTALL_PREFIX, Step, Work, relocate};
use crate::toolchain::{Language, Tools};

const API: &str = "build/.cmake/api/v1";

fn folder(work: &Work) -> PathBuf {
    work.root.join("exports")
}

/// Whether `find_package` can start from this file.
pub fn is_package(path: &Path) -> bool {
    ["Config.cmake", "-config.cmake"].iter().any(|end| files::name_of(path).ends_with(end))
}

/// Keeps what CMake has said instead of an answer. It matters only if the manifest takes the package.
pub fn note_failure(work: &Work, error: &Error) -> Result<()> {
    Ok(fs_err::write(folder(work).join("failure"), error.clone().without_hints().to_string())?)
}

pub fn failure(work: &Work) -> Option<String> {
    fs_err::read_to_string(folder(work).join("failure")).ok()
}

/// The files that `find_package` starts from, unless the package has a .pc file, which then speaks for it.
pub fn packages(work: &Work) -> Result<Vec<PathBuf>> {
    files::remove(&folder(work))?;
    let mut listing = files::list(&work.installed(), |_| false).unwrap_or_default();
    if listing.iter().any(|path| path.extension() == Some("pc".as_ref())) {
        return Ok(Vec::new());
    }
    listing.retain(|path| is_package(path));
    // A package may keep modules of such names for itself, in a folder below its own.
    let folders = Vec::from_iter(listing.iter().map(|path| files::folder_of(path).to_owned()));
    listing.retain(|path| {
        !folders.iter().any(|other| path.ancestors().skip(2).any(|above| above == other))
    });
    Ok(listing)
}

/// The step that asks about `packages`. It sees them as staging will leave them.
pub fn question(packages: &[PathBuf], tools: &Tools, context: &Context<'_>) -> Result<Step> {
    let (work, root) = (context.work, folder(context.work));
    let prefix = root.join("prefix");
    for path in files::list(&work.installed(), |_| false)? {
        let (file, place) = (work.installed().join(&path), relocate::place_of(&path));
        if prefix.join(&place).symlink_metadata().is_ok() || file.is_dir() {
            continue;
        }
        if path.extension() == Some("cmake".as_ref()) && file.is_file() {
            files::copy(&file, &prefix.join(&place), false)?;
            relocate::file(&prefix, &place, work)?;
        } else {
            files::link(&file, &prefix.join(place))?;
        }
    }
    // A package may name a needed file as one of its own, since both end up in one prefix.
    for path in files::list(&work.needs(), |_| false)? {
        _ = files::link(work.needs().join(&path), &prefix.join(path));
    }
    files::replace(&root.join("CMakeLists.txt"), include_str!("ask.cmake").as_bytes())?;
    files::replace(&root.join(API).join("query/codemodel-v2"), &[][..])?;

    let mut command = context.command(tools.program.as_deref().unwrap_or("cmake".as_ref()));
    command.arg("-S").arg(&root).arg("-B").arg(root.join("build"));
    command.args(["-G", tools.generator.name(), "--no-warn-unused-cli", "-Wno-dev"]);
    let places =
        packages.iter().map(|path| prefix.join(relocate::place_of(path)).display().to_string());
    // Finding out about a C++ compiler takes time, and only a package that knows C++ can ask for one.
    let knows_cxx = context.compilers.contains_key(&Language::Cxx)
        && files::list(&prefix, |_| false)?
            .iter()
            .filter(|path| path.extension() == Some("cmake".as_ref()))
            .any(|path| {
                let text = crate::builder::detect::text_of(&prefix.join(path));
                text.contains("CXX") || text.contains("cxx_")
            });
    let own = [
        ("PACKAGES", Vec::from_iter(places).join(";")),
        ("NEEDS", work.needs().display().to_string()),
        ("LANGUAGES", if knows_cxx { "C;CXX" } else { "C" }.to_owned()),
    ];
    // Flags of the build's own would pass for the package's.
    let mut all = [defines(context)?, target_defines(context)?].concat();
    all.retain(|(name, _)| !name.contains("_FLAGS") && name != "CMAKE_PROJECT_INCLUDE");
    command.args(["-DCMAKE_C_FLAGS_RELEASE=", "-DCMAKE_SKIP_RPATH=ON"]);
    command.args(all.iter().map(|(name, value)| format!("-D{name}={value}")));
    command.args(own.iter().map(|(name, value)| format!("-D{name}={value}")));
    command.arg("-DCMAKE_POSITION_INDEPENDENT_CODE=OFF");
    command
        .arg(format!("-DCMAKE_MAKE_PROGRAM={}", tools.generator.program().display()))
        .envs(&tools.variables);
    Ok(Step("ask CMake", command))
}

/// The words of the commands that would compile and link a user of one target.
pub struct Answer {
    pub compile: Vec<String>,
    pub link: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    compile_groups: Vec<Commands>,
    link: Commands,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Commands {
    #[serde(alias = "compileCommandFragments")]
    command_fragments: Vec<Item>,
    defines: Vec<Item>,
    includes: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(alias = "define", alias = "path")]
    fragment: String,
}

/// Their paths are those of the fixed install prefix.
pub fn answers(work: &Work) -> Vec<Answer> {
    let reply = folder(work).join(API).join("reply");
    let roots = [folder(work).join("prefix"), work.needs(), work.installed()];
    let fixed = |word: String| {
        roots.iter().fold(word, |word, root| word.replace(&*root.to_string_lossy(), INSTALL_PREFIX))
    };
    let words = |commands: &Commands| {
        let fragments =
            commands.command_fragments.iter().flat_map(|item| shlex::Shlex::new(&item.fragment));
        let defines = commands.defines.iter().map(|item| format!("-D{}", item.fragment));
        let includes = commands.includes.iter().map(|item| format!("-I{}", item.fragment));
        Vec::from_iter(fragments.chain(defines).chain(includes).map(fixed))
    };
    let mut names = files::list(&reply, |_| true).unwrap_or_default();
    names.retain(|name| files::name_of(name).starts_with("target-user_"));
    let targets = names.iter().filter_map(|name| files::read_json::<Target>(&reply.join(name)));
    let answer = |target: Target| Answer {
        compile: target.compile_groups.iter().flat_map(words).collect(),
        link: words(&target.link),
    };
    targets.map(answer).collect()
}
