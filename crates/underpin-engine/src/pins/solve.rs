//! Resolves `[toolchain]` and `prebuilt.conda` to packages, with conda's own solver.

use std::collections::BTreeSet;

use serde::Deserialize;
use underpin_base::process::{self, Streams};
use underpin_base::{Error, Host, Result, Sha256, Target, error};

use super::channel::{self, Channel};
use super::lock::{Package, Record};
use crate::cache::Cache;
use crate::manifest::{numbers, raw};

/// The oldest glibc on which the pinned programs themselves must run, whichever machine resolves them.
const HOST_GLIBC: &str = "2.28";

pub struct Solver<'a> {
    pub host: &'a Host,
    pub cache: &'a Cache,
    pub channel: Channel,
    /// The packages that the manifest's builders need.
    pub builders: BTreeSet<&'static str>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    version: String,
    url: String,
    subdir: String,
    #[serde(rename = "fn")]
    file: String,
    size: u64,
    sha256: Sha256,
    license: Option<String>,
}

impl Solver<'_> {
    fn specs(&self, table: &raw::Toolchain, target: Target) -> Vec<String> {
        let (raw::Toolchain { gcc, glibc, tools, .. }, platform) =
            (table, channel::platform(target.arch.name));
        let mut specs = vec![
            format!("gxx_impl_{platform}={}", gcc.get_ref().0),
            format!("sysroot_{platform}={glibc}"),
            format!("binutils_impl_{platform}"),
        ];
        let always = ["cmake", "ninja", "make", "pkgconf"];
        specs.extend(always.iter().chain(&self.builders).map(|name| (*name).to_owned()));
        for tool in tools {
            specs.push(match tool.get_ref().as_str() {
                // It must be the same GCC, for the same target.
                "gfortran" => format!("gfortran_impl_{platform}={}", gcc.get_ref().0),
                other => other.to_owned(),
            });
        }
        specs
    }

    pub fn toolchain(&self, table: &raw::Toolchain, target: Target) -> Result<Record> {
        let mut record = self.solve(&self.specs(table, target))?;
        record.packages.iter_mut().for_each(|package| package.license = None);
        Ok(Record { target: target.to_string(), ..record })
    }

    pub fn sdk(&self, conda: &[String]) -> Result<Record> {
        Ok(Record { conda: conda.to_vec(), ..self.solve(conda)? })
    }

    fn solve(&self, specs: &[String]) -> Result<Record> {
        let (scratch, host) = (self.cache.scratch()?, Target::host()?);
        let mut create = self.channel.command(self.host, "create")?;
        create.args(["--dry-run", "--yes", "--prefix"]).arg(scratch.path().join("env")).args(specs);
        create.envs([
            // The answer must not depend on this machine's GPU driver.
            ("CONDA_OVERRIDE_CUDA", ""),
            ("CONDA_OVERRIDE_GLIBC", HOST_GLIBC),
            ("CONDA_OVERRIDE_ARCHSPEC", host.arch.name),
            ("CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false"),
        ]);
        let mut said = String::new();
        let status = process::stream(create, Streams::Stdout, &mut |line| said.push_str(line))?;
        let mut answer: serde_json::Value = serde_json::from_str(&said).unwrap_or_default();
        if !status.success() {
            let problems = answer["solver_problems"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|text| text.as_str());
            let general = error!("micromamba cannot resolve {}", specs.join(" ")).details(problems);
            return Err(specs.iter().find_map(|spec| self.unavailable(spec)).unwrap_or(general));
        }
        let listed: Vec<Listed> = serde_json::from_value(answer["actions"]["LINK"].take())
            .map_err(|error| error!("cannot read micromamba's answer: {error}"))?;
        let channel = channel::for_lock(listed.first().map_or("", |package| &package.url));
        let mut packages = Vec::from_iter(listed.into_iter().map(
            |Listed { name, version, subdir, file, size, sha256, license, .. }| Package {
                license: license.filter(|text| !text.is_empty()),
                name,
                version,
                file: format!("{subdir}/{file}"),
                size,
                sha256,
            },
        ));
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Record {
            host: host.to_string(),
            target: String::new(),
            conda: Vec::new(),
            channel,
            packages,
        })
    }

    /// An error, if the channel answers and has nothing that fits `spec`.
    fn unavailable(&self, spec: &str) -> Option<Error> {
        if spec.contains(['<', '>', '!', '~', '*', ' ']) {
            return None;
        }
        let (name, wanted) = spec.split_once('=').unwrap_or((spec, ""));
        let wanted = wanted.trim_start_matches('=');
        let said = process::text(self.channel.command(self.host, "search").ok()?.arg(name)).ok()?;
        let answer: serde_json::Value = serde_json::from_str(&said).ok()?;
        let found = answer["result"]["pkgs"].as_array()?.iter();
        let mut versions = Vec::from_iter(found.filter_map(|package| package["version"].as_str()));
        versions.sort_by_key(|version| (numbers(version), *version));
        versions.dedup();
        let fits = |version: &&str| {
            wanted.is_empty() || format!("{version}.").starts_with(&format!("{wanted}."))
        };
        let what = match name.split('_').next() {
            Some("gxx") => "gcc",
            Some("sysroot") => "glibc",
            _ => name,
        };
        match &versions[..] {
            [] => Some(error!("{} has no package {name}", channel::NAME)),
            _ if versions.iter().any(fits) => None,
            _ => Some(
                error!("{} has no {what} {wanted}", channel::NAME)
                    .detail(format!("it has {}", versions.join(", "))),
            ),
        }
    }
}
