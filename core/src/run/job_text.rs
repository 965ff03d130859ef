//! A job as the user wrote it: a TOML or JSON file, and settings given on top of it.

use offbeat_data::DataConfig;
use offbeat_learn::algo::AlgoName;
use offbeat_policy::decode::{decode, decoder};
use offbeat_policy::error::{Error, Place, Result, require, too_new};
use offbeat_policy::settings::{assigned, from_table, singles_as_lists, to_table};
use serde::Serialize;
use toml::de::DeTable;
use toml::{Table, Value};

use super::job::{Job, VERSION};

#[derive(Default)]
pub struct JobText {
    table: Table,
    /// The file's name and text.
    file: Option<(String, String)>,
    /// Keys that were set on top of the file.
    set: Vec<String>,
}

impl Job {
    /// Reads what [`Job::to_toml`] wrote. It may be a study's, so it is not checked.
    pub fn from_toml(text: &str) -> Result<Self> {
        JobText::from_text("its job", text)?.unchecked_job()
    }
}

impl JobText {
    /// Reads the contents of the job file `name`.
    pub fn from_file(name: &str, bytes: &[u8]) -> Result<Self> {
        let not_text = || Error::Data(Place::in_file(name), "the job is not text. Save it as UTF-8.".into());
        let text = decode(&mut decoder(bytes, true), bytes, true).ok_or_else(not_text)?;
        Self::from_text(name, &text)
    }

    pub fn from_text(name: &str, text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let refuse = |line: u64, format: &str, problem: &str| {
            Error::Data(
                Place::in_file(name).at_line(line),
                format!("the job is not valid {format}: {problem}. Correct that line."),
            )
        };
        if text.trim().is_empty() {
            return Err(Error::Data(
                Place::in_file(name),
                "the job file is empty. Give the right file, or leave it out.".into(),
            ));
        }
        let table = if is_json(&text) {
            let json = serde_json::from_str(&text)
                .map_err(|cause| refuse(cause.line() as u64, "JSON", &cause.to_string()))?;
            Table::try_from(without_nulls(json)).map_err(|cause| refuse(1, "JSON", &cause.to_string()))?
        } else {
            text.parse().map_err(|cause: toml::de::Error| {
                refuse(
                    line_at(&text, cause.span().map_or(0, |span| span.start)),
                    "TOML",
                    cause.message().trim(),
                )
            })?
        };
        Ok(Self { table, file: Some((name.to_owned(), text)), set: Vec::new() })
    }

    pub(crate) fn of(job: &Job) -> Result<Self> {
        Ok(Self { table: to_table(job)?, ..Self::default() })
    }

    /// Sets a dotted key, such as `params.lr`, if there is a value.
    pub fn set(&mut self, key: &str, value: Option<impl Into<Value>>) -> Result<()> {
        let Some(value) = value else { return Ok(()) };
        let (parents, last) = key.rsplit_once('.').unwrap_or(("", key));
        let mut table = &mut self.table;
        for parent in parents.split('.').filter(|_| !parents.is_empty()) {
            let entry = table.entry(parent).or_insert_with(|| Table::new().into());
            table = entry.as_table_mut().ok_or_else(|| {
                Error::Setting(
                    key.to_owned(),
                    format!("`{parent}` has no keys inside it. Set it as a whole."),
                )
            })?;
        }
        table.insert(last.to_owned(), value.into());
        self.set.push(key.to_owned());
        Ok(())
    }

    /// Sets a dotted key to a value of JSON, in which null stands for the default.
    pub fn set_json(&mut self, key: &str, value: serde_json::Value) -> Result<()> {
        let value = (!value.is_null()).then(|| Value::try_from(without_nulls(value))).transpose();
        self.set(
            key,
            value.map_err(|cause| Error::Setting(key.into(), format!("{cause}. Give a smaller number.")))?,
        )
    }

    /// Takes a key of one of the job's tables out again.
    pub fn remove(&mut self, table: &str, key: &str) {
        self.table.get_mut(table).and_then(|table| table.as_table_mut()?.remove(key));
    }

    /// Sets a key to a list, unless it is empty.
    pub fn set_list<T: Clone + Into<Value>>(&mut self, key: &str, values: &[T]) -> Result<()> {
        self.set(key, (!values.is_empty()).then(|| values.to_vec()))
    }

    /// Sets each field of `settings` that has a value, as a key of `table`.
    pub fn set_all(&mut self, table: &str, settings: &impl Serialize) -> Result<()> {
        let mut given = to_table(settings)?
            .into_iter()
            .filter(|(_, value)| value.as_array().is_none_or(|list| !list.is_empty()));
        given.try_for_each(|(key, value)| self.set(&format!("{table}.{key}"), Some(value)))
    }

    /// Takes `KEY=VALUE`. The value is TOML; what is not valid TOML is text.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let (key, value) = assignment.split_once('=').ok_or_else(|| {
            Error::Setting(
                assignment.to_owned(),
                "has no value. Write KEY=VALUE, such as params.lr=0.001.".into(),
            )
        })?;
        self.set(key.trim(), Some(assigned(value)))
    }

    /// Whether `key`, or a table around it, was set on top of the file.
    pub fn was_set(&self, key: &str) -> bool {
        self.set.iter().any(|set| {
            key.strip_prefix(set.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        })
    }

    /// The checked job.
    pub fn job(&self) -> Result<Job> {
        self.unchecked_job().and_then(|job| job.validate().map(|()| job)).map_err(|error| self.locate(error))
    }

    /// The job with known keys of the right types, for a caller that has more to fill in.
    pub fn unchecked_job(&self) -> Result<Job> {
        let mut table = self.table.clone();
        if let Some(Value::Table(data)) = table.get_mut("data") {
            for (_, value) in
                data.iter_mut().filter(|(key, _)| ["lag", "limit", "max_move"].contains(&key.as_str()))
            {
                let pair = |(name, own): (&String, &Value)| {
                    Value::from(format!("{name}={}", own.as_str().map_or(own.to_string(), str::to_owned)))
                };
                match value {
                    Value::Table(by_name) => *value = Value::Array(by_name.iter().map(pair).collect()),
                    Value::String(_) => *value = Value::Array(vec![value.clone()]),
                    _ => {}
                }
            }
            singles_as_lists::<DataConfig>(data)?;
        }
        let version = table.get("version").and_then(Value::as_integer).unwrap_or(1);
        let message = too_new("job", version.unsigned_abs(), VERSION);
        require(version <= VERSION as i64, "version", message)?;
        add_online_defaults(&mut table);
        from_table(table, "")
    }

    /// Whether the file or a setting gives a dotted key.
    pub fn has(&self, key: &str) -> bool {
        let (first, rest) = key.split_once('.').map_or((key, None), |(first, rest)| (first, Some(rest)));
        let value = self.table.get(first);
        rest.into_iter().flat_map(|rest| rest.split('.')).fold(value, |value, key| value?.get(key)).is_some()
    }

    /// With an environment and no log, `auto` stands for PPO, which takes every kind of action.
    pub fn choose_online(&mut self) {
        let is_auto = self.table.get("algo").is_none_or(|algo| algo.as_str() == Some("auto"));
        if is_auto && self.has("env") && !self.has("data.train") {
            self.table.insert("algo".into(), "ppo".into());
        }
    }

    /// Gives an error about a setting the file and line that the setting came from.
    pub fn locate(&self, error: Error) -> Error {
        let (Error::Setting(key, message), Some((name, text))) = (&error, &self.file) else { return error };
        let path: Vec<_> = key.split('[').next().unwrap_or(key).split('.').collect();
        let find =
            |path: &[&str]| if is_json(text) { json_offset(text, path) } else { toml_offset(text, path) };
        let offset = find(&path).or_else(|| find(&["search", key.strip_prefix("search.")?]));
        match offset.filter(|_| !self.was_set(key)) {
            Some(offset) => Error::Data(
                Place::in_file(name).at_line(line_at(text, offset)).at_field(key),
                message.clone(),
            ),
            None => error,
        }
    }
}

/// Those that differ from the defaults for a log.
fn add_online_defaults(job: &mut Table) {
    let algo = job.get("algo").and_then(|name| name.clone().try_into().ok());
    let Some(steps) = algo.and_then(AlgoName::online_steps) else { return };
    job.entry("steps").or_insert(steps.cast_signed().into());
    if let Value::Table(evaluation) = job.entry("evaluation").or_insert(Table::new().into()) {
        evaluation.entry("every").or_insert(0.into());
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

fn line_at(text: &str, offset: usize) -> u64 {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u64
}

/// In JSON, null stands for the default.
fn without_nulls(json: serde_json::Value) -> serde_json::Value {
    match json {
        serde_json::Value::Object(map) => map
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        serde_json::Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        // TOML has no null. As text, one inside a list is refused under its own key.
        serde_json::Value::Null => "null".into(),
        other => other,
    }
}

fn json_offset(text: &str, path: &[&str]) -> Option<usize> {
    path.iter().try_fold(0, |from, key| Some(from + text[from..].find(&format!("\"{key}\""))?))
}

fn toml_offset(text: &str, path: &[&str]) -> Option<usize> {
    let root = DeTable::parse(text).ok()?;
    let (last, parents) = path.split_last()?;
    let table =
        parents.iter().try_fold(root.get_ref(), |table, key| table.get(*key)?.get_ref().as_table())?;
    table.keys().find(|key| key.get_ref() == last).map(|key| key.span().start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        JobText::from_file("job", text.as_bytes()).and_then(|text| text.job()).unwrap_err().to_string()
    }

    #[test]
    fn an_unknown_key_is_named_with_its_line_at_any_depth() {
        assert!(error("seed = 1\nstpes = 5").starts_with(
            "job, line 2, field \"stpes\": there is no such key as `stpes`. Did you mean `steps`?"
        ));
        assert!(error("[model]\n\nwidth = 3").starts_with("job, line 3, field \"model.width\""));
        assert!(error("algo = 'bc'\n[params]\nbeta = 1").starts_with("job, line 3, field \"params.beta\""));
        assert!(
            error("[env]\nid = 'cartpole'\nconfig = { mass = 2 }")
                .starts_with("job, line 3, field \"env.config.mass\"")
        );
        assert!(error("{\"data\": {\n\"trian\": []}}").starts_with("job, line 2, field \"data.trian\""));
    }

    #[test]
    fn a_bad_value_is_named_with_what_would_do() {
        assert_eq!(
            error("steps = 'many'"),
            "job, line 1, field \"steps\": found string \"many\". Give a whole number from 0."
        );
        assert!(error("[params]\ngamma = nan").contains("must be from 0 to 1"));
        assert!(
            error("{\"model\":\n{\"hidden\": [null]}}").starts_with("job, line 2, field \"model.hidden[0]\"")
        );
        assert!(error("\n").contains("empty"));
        assert!(error("version = 2\nnew_key = 1").contains("format version 2"));
        assert!(error("steps = = 3").starts_with("job, line 1: the job is not valid TOML"));
    }

    #[test]
    fn toml_json_and_assignments_describe_the_same_job() {
        let toml = JobText::from_file(
            "job",
            b"\xef\xbb\xbfalgo = 'bc'\r\n[data]\r\ntrain = 'logs'\r\n[model]\r\nhidden = []",
        )
        .unwrap();
        let json = JobText::from_file(
            "job",
            br#"{"algo": "bc", "env": null, "data": {"train": ["logs"]}, "model": {"hidden": []}}"#,
        )
        .unwrap();
        let mut assigned = JobText::default();
        ["algo=bc", "data.train = logs", "model.hidden=[]"]
            .iter()
            .for_each(|assignment| assigned.assign(assignment).unwrap());
        let job = toml.job().unwrap();
        let written = JobText::from_file("job", job.to_toml().unwrap().as_bytes()).unwrap();
        assert!([json, assigned, written].iter().all(|text| text.job().unwrap() == job));
    }
}
