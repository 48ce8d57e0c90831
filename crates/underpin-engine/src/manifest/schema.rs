//! The JSON schema of the values that can be written in several forms.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::builders::{CMakeTable, Test};
use super::forms::{Define, OneOrMany};
use super::patch::{PatchForm, PatchTable};

/// The schema of a value that can be written in several forms.
macro_rules! forms {
    ($type:ty $(where $item:ident)?, |$generator:ident| $($form:tt),+) => {
        impl$(<$item: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }
            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!({ "anyOf": [$($form),+] })
            }
        }
    };
}

forms!(OneOrMany<T> where T, |all| {"type": "string"}, {"type": "array", "items": all.subschema_for::<T>()});
forms!(Define, |_all| {"type": "string"}, {"type": "boolean"}, {"type": "integer"}, {"type": "array"});
forms!(PatchForm, |all| {"type": "string"}, (all.subschema_for::<PatchTable>()));
forms!(Test, |all| {"type": "boolean"}, (all.subschema_for::<CMakeTable>()));
