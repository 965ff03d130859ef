//! The settings as they were typed. Each field is a key of the job, so the core checks them all.

use std::collections::HashMap;

use leptos::prelude::*;
use offbeat_core::run::JobText;
use offbeat_core::{Error, Result};

/// A comma may mark thousands or decimals, so it is never guessed at.
pub const PLAIN_NUMBER: &str = "Write a plain number with a point for decimals, such as 2000 or 0.25.";

pub enum Kind {
    /// One TOML value, or else text.
    Value,
    Text,
    /// Between commas.
    Numbers,
    Names,
    /// Values with their labels. The first is empty, and leaves the key out.
    Choice(&'static [(&'static str, &'static str)]),
    /// Any keys, as one `KEY=VALUE` to a line.
    Lines,
}

pub struct Field {
    pub key: &'static str,
    pub label: &'static str,
    pub kind: Kind,
    /// What holds while the field is empty.
    pub default: &'static str,
    pub hint: &'static str,
}

const fn field(
    key: &'static str,
    label: &'static str,
    kind: Kind,
    default: &'static str,
    hint: &'static str,
) -> Field {
    Field { key, label, kind, default, hint }
}

/// Hints name the command's flags and keys, because its messages do.
pub const ACTIONS: &[Field] = &[
    field(
        "data.action_low",
        "Lowest actions",
        Kind::Numbers,
        "the least in the log",
        "One number per amount, such as 0, 0 (`--action-low`).",
    ),
    field(
        "data.action_high",
        "Highest actions",
        Kind::Numbers,
        "the greatest in the log",
        "Such as 10, 200 (`--action-high`).",
    ),
    field(
        "data.normalized_actions",
        "Actions were logged",
        Kind::Choice(&[("", "Not stated"), ("false", "In my units"), ("true", "Normalised, -1 to 1")]),
        "",
        "RLlib logs -1 to 1 for the limits (`--normalized-actions`).",
    ),
];

pub const READING: &[Field] = &[
    field(
        "data.action_kind",
        "Actions are",
        Kind::Choice(&[("", "Guessed from the log"), ("discrete", "Choices"), ("continuous", "Amounts")]),
        "",
        "Whole numbers are taken as choices (`--action-kind`).",
    ),
    field(
        "data.time_limit",
        "Time limit, in steps",
        Kind::Value,
        "found in the log",
        "Episodes this long were cut off (`--time-limit`).",
    ),
    field(
        "data.obs",
        "Use only these inputs",
        Kind::Names,
        "all",
        "Names between commas; all in quotes if one holds a comma (`--obs`).",
    ),
    field("data.ignore", "Leave out these inputs", Kind::Names, "none", "Names, likewise (`--ignore`)."),
    field(
        "data.allowed",
        "Inputs that allow a choice",
        Kind::Names,
        "action_mask, if there",
        "One input of 0 or 1 for each choice, in order of its code (`--allowed`).",
    ),
    field(
        "data.history",
        "Observations to see",
        Kind::Value,
        "1",
        "More show what is still on its way in a process with delays (`--history`).",
    ),
    field(
        "data.block",
        "Block length, in steps",
        Kind::Value,
        "50 to 200, if unbroken",
        "An unbroken log is cut into blocks that count as episodes (`--block`).",
    ),
    field(
        "data.policy",
        "Whose steps",
        Kind::Text,
        "the only policy's",
        "For a log of several policies (`--policy`).",
    ),
];

pub const TRAINING: &[Field] = &[
    field(
        "algo",
        "Method",
        Kind::Choice(&[
            ("", "Try several (auto)"),
            ("marwil", "What worked (MARWIL)"),
            ("iql", "The best logged steps (IQL)"),
            ("td3bc", "Better amounts (TD3+BC)"),
            ("cql", "Distrust the untried (CQL)"),
            ("bc", "Copy the log (BC)"),
        ]),
        "",
        "Auto keeps the surest gain. One method alone is several times quicker (`algo`).",
    ),
    field("steps", "Updates", Kind::Value, "10000", "More take longer, and may learn more (`steps`)."),
    field(
        "model.hidden",
        "Layer widths",
        Kind::Numbers,
        "64, 64",
        "Wider fits more, and is slower (`model.hidden`).",
    ),
    field(
        "params.lr",
        "Learning rate",
        Kind::Value,
        "0.001",
        "Higher learns faster, and less steadily (`params.lr`).",
    ),
    field(
        "params.batch_size",
        "Steps per update",
        Kind::Value,
        "256, or less for auto",
        "Higher is steadier, and slower (`params.batch_size`).",
    ),
    field(
        "evaluation.test_share",
        "Share kept for the verdict",
        Kind::Value,
        "0.3, or a cross-fit",
        "Of the episodes. Left empty, each half of a small log judges the other (`evaluation.test_share`).",
    ),
    field("seed", "Seed", Kind::Value, "0", "The same seed repeats a run (`seed`)."),
    field(
        "device",
        "Compute on",
        Kind::Choice(&[("", "Chosen by size (auto)"), ("cpu", "CPU"), ("wgpu", "GPU (WebGPU)")]),
        "",
        "Small networks are faster on the CPU (`device`).",
    ),
    field(
        "more",
        "Other settings",
        Kind::Lines,
        "params.beta = 2",
        "Any key of a job, one to a line (`--set`).",
    ),
];

/// The examples are simple enough for less work than the defaults do.
pub const EXAMPLE: &[(&str, &str)] =
    &[("algo", "marwil"), ("steps", "2000"), ("more", "evaluation.models = 5")];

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

    pub fn set(self, key: &'static str, value: String) {
        self.typed.write().insert(key, value);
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
                (Kind::Lines, value) => {
                    for line in value.lines().filter(|line| !line.trim().is_empty()) {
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
