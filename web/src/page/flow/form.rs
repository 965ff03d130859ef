//! The settings as they were typed. Each field is a key of the job, so the core checks them all.

use std::collections::HashMap;

use leptos::prelude::*;
use offbeat_core::run::JobText;
use offbeat_core::{Error, Result};

use super::fields::{Field, Kind};

/// A comma may mark thousands or decimals, so it is never guessed at.
pub const PLAIN_NUMBER: &str = "Write a plain number with a point for decimals, such as 2000 or 0.25.";

#[derive(Clone, Copy, Default)]
pub struct Form {
    typed: RwSignal<HashMap<&'static str, String>>,
    /// What the page filled in. It shows until the user types over it.
    presets: RwSignal<&'static [(&'static str, &'static str)]>,
}

impl Form {
    pub fn get(self, key: &str) -> String {
        let preset =
            || self.presets.get().iter().find(|preset| preset.0 == key).map(|preset| preset.1.into());
        self.typed.with(|values| values.get(key).cloned()).or_else(preset).unwrap_or_default()
    }

    /// Those of a field that are not empty.
    pub fn lines(self, key: &str) -> Vec<String> {
        self.get(key).lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    /// It is absent while the field is empty.
    pub fn share(self, key: &str) -> Result<Option<f64>> {
        let read = |text: &String| {
            let message = format!(
                "found {text:?}. Give a number between 0 and 1 with a point for decimals, such as 0.5."
            );
            text.parse()
                .ok()
                .filter(|own| *own > 0.0 && *own < 1.0)
                .ok_or(Error::Setting("share".into(), message))
        };
        self.lines(key).first().map(read).transpose()
    }

    pub fn set(self, key: &'static str, value: String) {
        self.typed.write().insert(key, value);
    }

    pub fn set_names(self, key: &'static str, names: &[&str]) {
        self.set(
            key,
            names.iter().map(|name| serde_json::json!(name).to_string()).collect::<Vec<_>>().join(", "),
        );
    }

    pub fn preset(self, presets: &'static [(&'static str, &'static str)]) {
        self.presets.set(presets);
    }

    pub fn clear(self, groups: &[&[Field]]) {
        self.typed.write().retain(|key, _| !groups.iter().copied().flatten().any(|field| field.key == *key));
    }

    pub fn any_set(self, fields: &[Field]) -> bool {
        fields.iter().any(|field| !self.get(field.key).trim().is_empty())
    }

    pub fn job_text(self, groups: &[&[Field]]) -> Result<JobText> {
        let mut text = JobText::default();
        for Field { key, kind, .. } in groups.iter().copied().flatten() {
            let value = self.get(key);
            match (kind, value.trim()) {
                (_, "") => {}
                (Kind::Value, value) if value.contains([',', '%']) => {
                    return Err(Error::Setting((*key).into(), format!("found {value:?}. {PLAIN_NUMBER}")));
                }
                (Kind::Value | Kind::Choice(_), value) => text.assign(&format!("{key}={value}"))?,
                (Kind::Text, value) => text.set(key, Some(value))?,
                (Kind::Numbers, value) => {
                    let numbers = value.split(['[', ']', ',', ' ']).filter(|number| !number.is_empty());
                    text.assign(&format!("{key}=[{}]", numbers.collect::<Vec<_>>().join(", ")))?
                }
                (Kind::Names, value) if value.starts_with('"') => text.assign(&format!("{key}=[{value}]"))?,
                (Kind::Names, value) => {
                    text.set_list(key, &value.split(',').map(str::trim).collect::<Vec<_>>())?
                }
                (Kind::Texts, _) => text.set_list(key, &self.lines(key))?,
                (Kind::Lines | Kind::Table, value) => {
                    for line in value.lines().filter(|line| !["", "[search]"].contains(&line.trim())) {
                        let line = &match (kind, line.split_once('=')) {
                            (Kind::Table, Some((inner, range))) => {
                                format!("{key}.{}={range}", inner.trim().trim_matches(['"', '\'']))
                            }
                            _ => line.to_owned(),
                        };
                        let key = line.split('=').next().unwrap_or_default().trim();
                        if text.was_set(key) {
                            return Err(Error::Setting(
                                key.into(),
                                "is given twice. Clear one of the two.".into(),
                            ));
                        }
                        text.assign(line)?;
                    }
                }
            }
        }
        Ok(text)
    }
}
