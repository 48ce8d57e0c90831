//! Finds the programs and plugins that a command's flags make the compiler use, beyond those in the key.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Host, Sha256, files, process};

use super::command_line::CommandLine;
use super::settings::WrapperSettings;

/// Asks once in a build for each set of such flags. `compiler` starts the real one.
pub(super) fn of(
    line: &CommandLine,
    settings: &WrapperSettings,
    host: &Host,
    compiler: impl Fn(&[OsString]) -> Command,
) -> Vec<PathBuf> {
    let named = ["-fplugin=", "-fpass-plugin=", "-specs=", "--specs=", "--ld-path=", "-T"];
    let named = named.into_iter().flat_map(|option| line.values(option));
    let mut found = Vec::from_iter(named.map(|file| host.cwd.join(file)));
    let chooses = |flag: &&String| match flag.strip_prefix("-B") {
        Some(folder) => {
            !host.cwd.join(folder).starts_with(&settings.work)
                && !settings.flags.target_link.contains(flag)
        }
        None => flag.starts_with("-fuse-ld=") || flag.starts_with("-flto"),
    };
    let flags = Vec::from_iter(line.options.iter().filter(chooses).map(OsString::from));
    if flags.is_empty() {
        return found;
    }
    let memo = settings
        .work
        .join("helpers")
        .join(Sha256::of(format!("{:?}", compiler(&flags))).to_string());
    let programs: Vec<PathBuf> = match files::read_json(&memo) {
        Some(programs) => programs,
        None => {
            let has = |start: &str| {
                line.options.iter().filter(chooses).any(|flag| flag.starts_with(start))
            };
            let linker = line
                .values("-fuse-ld=")
                .last()
                .map_or("ld".to_owned(), |kind| format!("ld.{kind}"));
            let mut names = vec![linker.as_str()];
            names.extend(["as", "cc1", "cc1plus", "collect2"].into_iter().filter(|_| has("-B")));
            names.extend(["lto1", "lto-wrapper"].into_iter().filter(|_| has("-flto")));
            let answers = names.iter().filter_map(|name| {
                process::text(compiler(&flags).arg(format!("-print-prog-name={name}"))).ok()
            });
            let locate = |name: String| match Path::new(&name).is_absolute() {
                true => Some(name.into()),
                false => host
                    .search_path()
                    .filter(|folder| *folder != settings.bin)
                    .map(|folder| folder.join(&name))
                    .find(|path| path.is_file()),
            };
            let programs = answers.filter_map(locate).collect();
            files::try_write_json(&memo, &programs);
            programs
        }
    };
    found.extend(programs);
    found
}
