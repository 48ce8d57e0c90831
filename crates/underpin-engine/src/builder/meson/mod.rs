//! The Meson builder.

mod source;
mod subprojects;

use underpin_base::Result;

use self::source::{Kind, declared_options, installed_targets};
pub use self::subprojects::absent_wraps;
use self::subprojects::refuse_copies_of_needs;
use super::cmake::SEARCH_RULES;
use super::context::Context;
use super::switches::Feature;
use super::system::{BuildSystem, Phase, Step, Variant};
use super::table::{self, Defines};
use super::{INSTALL_PREFIX, SYSTEM_FOLDERS, flags, relocate, switches};
use crate::manifest::builders::{BuilderName, LibraryKind};
use crate::manifest::forms::on_or_off;
use crate::manifest::{Manifest, raw};
use crate::store::Input;
use crate::toolchain::{Language, ToolsWanted};

#[derive(Debug)]
pub(super) struct Meson {
    options: Defines,
    targets: Vec<String>,
}

fn reserved(name: &str) -> Option<&'static str> {
    match name.split(':').next()? {
        "c_args" | "cpp_args" | "c_link_args" | "cpp_link_args" => {
            Some("use `cflags`, `cxxflags` and `ldflags`, which add to the hardening flags")
        }
        "prefix" => Some(table::FIXED_PREFIX),
        _ => None,
    }
}

/// A list in a machine file.
fn list(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = words
        .into_iter()
        .map(|word| format!("'{}'", word.as_ref().replace('\\', r"\\").replace('\'', r"\'")));
    format!("[{}]", quoted.collect::<Vec<String>>().join(", "))
}

fn machine_file(context: &Context<'_>) -> Result<String> {
    let Context { toolchain, work, search, flags, .. } = context;
    // Meson gives each library folder that the compiler does not call its own an absolute RUNPATH entry.
    let own: Vec<String> = search
        .libs
        .iter()
        .chain(&search.link_only)
        .map(|folder| format!("-B{}", folder.display()))
        .collect();
    let mut lines = vec!["[binaries]".to_owned()];
    for (language, name) in &context.compilers {
        lines.push(format!("{} = {}", language.row().meson, list([name].into_iter().chain(&own))));
    }
    // Meson puts a launcher before any compiler that it has to look for itself.
    for language in [Language::Cuda, Language::Fortran, Language::Nasm] {
        let (row, given) = (language.row(), context.more_compilers.get(&language));
        let chosen = context.env.get(row.variable).map(|value| work.fill(value));
        let program = chosen
            .or(given.map(|path| path.display().to_string()))
            .unwrap_or(row.programs[0].to_owned());
        let own = own.iter().filter(|_| language == Language::Fortran);
        lines.push(format!("{} = {}", row.meson, list([&program].into_iter().chain(own))));
    }
    lines.extend(
        (!context.emulator.is_empty())
            .then(|| format!("exe_wrapper = {}", list(&context.emulator))),
    );
    lines.push(format!("ar = {}", list([toolchain.archiver().to_string_lossy()])));
    lines.extend(
        [
            "pkgconfig = 'pkg-config'",
            "pkg-config = 'pkg-config'",
            "cmake = 'cmake'",
            "[built-in options]",
        ]
        .map(str::to_owned),
    );
    for (option, flags) in [
        ("c_args", &flags.compile),
        ("cpp_args", &flags.compile),
        ("c_link_args", &flags.link),
        ("cpp_link_args", &flags.link),
    ] {
        lines.push(format!("{option} = {}", list(flags::flag_string(flags, work)?.split(' '))));
    }
    lines.push(format!(
        "pkg_config_path = {}",
        list(search.pkg_config().iter().map(|folder| folder.to_string_lossy()))
    ));
    lines.push(format!(
        "cmake_prefix_path = {}",
        list(search.prefixes.iter().map(|folder| folder.to_string_lossy()))
    ));
    let search_rules = work.root.join("search.cmake");
    fs_err::write(&search_rules, SEARCH_RULES)?;
    lines.push(format!(
        "[cmake]\nCMAKE_PROJECT_INCLUDE = {}",
        list([search_rules.to_string_lossy()])
    ));
    if toolchain.target.is_cross() {
        let arch = toolchain.target.arch.name;
        lines.push(format!("[host_machine]\nsystem = 'linux'\ncpu_family = '{arch}'\ncpu = '{arch}'\nendian = 'little'"));
    }
    Ok(lines.join("\n") + "\n")
}

impl Meson {
    pub(super) fn read(raw: &raw::Dep, manifest: &Manifest, variant: Variant<'_>) -> Result<Self> {
        let own = raw.meson.as_ref();
        let mut options = table::defines(manifest, own.map(|own| &own.options), reserved)?;
        options.extend(table::defines(
            manifest,
            variant.tests.map(|tests| &tests.defines),
            reserved,
        )?);
        Ok(Self {
            options,
            targets: table::targets(manifest, own.map(|own| &own.targets), variant)?,
        })
    }

    /// The values for the project's options that turn its extras off and choose the kind of library.
    fn choose(&self, context: &Context<'_>) -> Vec<(String, String)> {
        let linkage = context.wanted.linkage.map_or("shared", LibraryKind::name);
        let mut chosen = vec![("default_library".to_owned(), linkage.to_owned())];
        for (name, kind) in declared_options(&context.project) {
            if let (true, Some(on)) = (kind.is_switch(), context.wanted.value(&name)) {
                chosen.push((name, kind.spell(on_or_off(on))));
            }
        }
        chosen.retain(|(name, _)| !self.options.contains_key(name));
        chosen
    }

    fn setup(&self, context: &Context<'_>) -> Result<Step> {
        let (work, mut command) = (context.work, context.command(context.program()));
        // It recognises those folders only when no `..` is in their path.
        relocate::anchor(&work.needs())?;
        let file = work.root.join("machine.ini");
        fs_err::write(&file, machine_file(context)?)?;
        let kind =
            if context.toolchain.target.is_cross() { "--cross-file" } else { "--native-file" };
        command.arg("setup").arg(work.build()).arg(&context.project).arg(kind).arg(file);
        let defaults = [
            ("prefix", INSTALL_PREFIX),
            ("libdir", "lib"),
            // Meson then adds no optimisation flag of its own.
            ("buildtype", "plain"),
            ("b_pie", if context.flags.pie { "true" } else { "false" }),
            // A download inside the build would be pinned by nothing in the manifest.
            ("wrap_mode", "nodownload"),
        ];
        let declared = declared_options(&context.project);
        command.args(self.chosen(context)?.iter().map(|option| format!("-D{option}")));
        let folders = SYSTEM_FOLDERS.map(|(name, folder, _)| (name, folder));
        let defaults = defaults
            .into_iter()
            .chain(folders)
            .filter(|(name, _)| !self.options.contains_key(*name));
        for (name, value) in
            defaults.chain(self.options.iter().map(|(name, value)| (&**name, &**value)))
        {
            let kind = declared.get(name).unwrap_or(&Kind::Other);
            command.arg(format!("-D{name}={}", kind.spell(&work.fill_fixed(value))));
        }
        Ok(Step("configure", command))
    }
}

impl BuildSystem for Meson {
    fn name(&self) -> BuilderName {
        BuilderName::Meson
    }

    fn tools(&self) -> ToolsWanted {
        ToolsWanted { programs: &[("meson", "meson")], ninja: true, make: false }
    }

    fn inputs(&self) -> Vec<Input> {
        table::define_inputs(&self.options)
    }

    fn sets_linkage(&self) -> bool {
        self.options
            .keys()
            .any(|name| name == "default_library" || switches::kind_of(name).is_some())
    }

    fn keeps_assertions(&self) -> bool {
        self.options.get("b_ndebug").is_some_and(|value| ["false", "OFF"].contains(&value.as_str()))
    }

    fn targets(&self) -> &[String] {
        &self.targets
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        let mut command = context.command(context.program());
        Ok(vec![match phase {
            Phase::Prepare => return Ok(Vec::new()),
            Phase::Configure => self.setup(context)?,
            Phase::Compile => {
                refuse_copies_of_needs(context)?;
                if self.targets.is_empty() && !context.wanted.tests {
                    Step("compile", context.generate(&installed_targets(&context.work.build())))
                } else {
                    Step("compile", context.generate(&self.targets))
                }
            }
            Phase::Install => {
                command.args(["install", "--no-rebuild"]);
                Step("install", command)
            }
            Phase::Test(filter) => {
                command
                    .args(["test", "--print-errorlogs"])
                    .arg(format!("--num-processes={}", context.jobs));
                command
                    .args(filter.suite.map(|suite| format!("--suite={suite}")))
                    .arg("--")
                    .args(&filter.name);
                Step("test", command)
            }
        }])
    }

    fn chosen(&self, context: &Context<'_>) -> Result<Vec<String>> {
        Ok(self.choose(context).iter().map(|(name, value)| format!("{name}={value}")).collect())
    }

    fn features(&self, context: &Context<'_>) -> Vec<Feature> {
        let mut features = Vec::new();
        for (name, kind) in declared_options(&context.project) {
            let off = switches::off_value(&name);
            let given = self.options.get(&name).map(|value| kind.spell(value));
            if kind.is_switch() && given != Some(kind.spell(on_or_off(off))) {
                features.push(Feature::in_table("meson.options", &name, off));
            }
        }
        features
    }
}
