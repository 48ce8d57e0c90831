//! `gpu-archs`, and how each compiler and build system spells it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct GpuArchs(pub Vec<String>);

/// Whether it is real code or PTX, and its number, for an architecture of NVIDIA's.
fn nvidia(name: &str) -> Option<(bool, &str)> {
    let (kind, number) = name.split_once('_')?;
    let digits = number.strip_suffix(['a', 'f']).unwrap_or(number);
    let is_number = digits.len() > 1 && digits.chars().all(|c| c.is_ascii_digit());
    (is_number && ["sm", "compute"].contains(&kind)).then_some((kind == "sm", number))
}

fn is_amd(name: &str) -> bool {
    name.strip_prefix("gfx").is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit())
            && rest.chars().all(|c| c.is_ascii_alphanumeric() || ":+-".contains(c))
    })
}

impl TryFrom<Vec<String>> for GpuArchs {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        const EXAMPLES: &str = "such as \"sm_90\", \"compute_90\" or \"gfx90a\"";
        let mut names = Vec::new();
        for name in written {
            if name == "native" {
                return Err(format!(
                    "`native` differs from machine to machine: name each architecture, {EXAMPLES}"
                ));
            }
            if nvidia(&name).is_none() && !is_amd(&name) {
                return Err(format!("`{name}` is not a GPU architecture {EXAMPLES}"));
            }
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Ok(Self(names))
    }
}

impl GpuArchs {
    /// nvcc's options.
    pub fn gencode(&self) -> Vec<String> {
        let option =
            |name: &String| Some(format!("-gencode=arch=compute_{},code={name}", nvidia(name)?.1));
        self.0.iter().filter_map(option).collect()
    }

    /// The entries of `CMAKE_CUDA_ARCHITECTURES`.
    pub fn for_cmake(&self) -> Vec<String> {
        let entry =
            |(is_real, number)| format!("{number}-{}", if is_real { "real" } else { "virtual" });
        self.0.iter().filter_map(|name| nvidia(name)).map(entry).collect()
    }

    pub fn amd(&self) -> Vec<String> {
        self.0.iter().filter(|name| is_amd(name)).cloned().collect()
    }

    /// The options of hipcc and Clang.
    pub fn offload_arch(&self) -> Vec<String> {
        self.amd().iter().map(|name| format!("--offload-arch={name}")).collect()
    }
}
