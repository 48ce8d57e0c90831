//! The builder `none`, for sources that have only headers.

use underpin_base::Result;

use super::context::Context;
use super::gather;
use super::system::{BuildSystem, Phase, Step};
use crate::manifest::builders::BuilderName;
use crate::store::Input;

#[derive(Debug)]
pub(super) struct Headers;

impl BuildSystem for Headers {
    fn name(&self) -> BuilderName {
        BuilderName::None
    }

    fn inputs(&self) -> Vec<Input> {
        Vec::new()
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        if let Phase::Install = phase {
            gather::headers(&context.project, &context.work.installed())?;
        }
        Ok(Vec::new())
    }
}
