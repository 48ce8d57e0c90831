//! Manifest values that can be written in more than one form. They are read by
//! hand because serde's untagged enums lose both the line and the cause of an error.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserializer, SeqAccess, Visitor};

/// A list, or one string standing for a list of one.
#[derive(Debug, Clone)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Forms<T> {
            type Value = Vec<T>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::<E>::new(text))?])
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }
        deserializer.deserialize_any(Forms(PhantomData)).map(Self)
    }
}

/// A version, which must be a string.
#[derive(Debug, Clone)]
pub struct Version(pub String);

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const NUMBER: &str =
            "a version must be in quotes: as a number, 42.10 cannot be told from 42.1";
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) if text.trim().is_empty() => {
                Err(de::Error::custom("the version is empty"))
            }
            toml::Value::String(text) if text.trim().contains(char::is_control) => {
                Err(de::Error::custom("the version holds a control character"))
            }
            toml::Value::String(text) => Ok(Self(text.trim().to_owned())),
            toml::Value::Integer(_) | toml::Value::Float(_) => Err(de::Error::custom(NUMBER)),
            _ => Err(de::Error::custom("a version must be a string in quotes")),
        }
    }
}

/// The value of a CMake variable, as CMake spells it.
#[derive(Debug, Clone)]
pub struct Define(pub String);

pub fn on_or_off(on: bool) -> &'static str {
    if on { "ON" } else { "OFF" }
}

impl<'de> Deserialize<'de> for Define {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        fn spell(value: &toml::Value) -> Result<String, &'static str> {
            match value {
                toml::Value::String(text) => Ok(text.clone()),
                toml::Value::Boolean(on) => Ok(on_or_off(*on).to_owned()),
                toml::Value::Integer(number) => Ok(number.to_string()),
                toml::Value::Array(items) => {
                    let items: Result<Vec<String>, _> = items.iter().map(spell).collect();
                    Ok(items?.join(";"))
                }
                toml::Value::Float(_) => Err("put this value in quotes: as a number, 1.10 is 1.1"),
                _ => Err("a define is a string, a boolean, an integer or a list of those"),
            }
        }
        spell(&toml::Value::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}
