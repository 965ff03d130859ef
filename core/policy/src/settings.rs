//! Reads a table of settings into its struct, with errors that name the key.

use serde::Serialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::error::{Error, Result};

/// `prefix` is the table's own key, or empty at the top.
pub fn from_table<T: DeserializeOwned>(table: Table, prefix: &str) -> Result<T> {
    from_table_beside(table, prefix, &[])
}

/// `others` are keys of the same table that something else reads.
pub fn from_table_beside<T: DeserializeOwned>(table: Table, prefix: &str, others: &[&str]) -> Result<T> {
    serde_path_to_error::deserialize(table).map_err(|error| {
        let path = error.path().to_string();
        let key =
            [prefix, path.trim_matches('.')].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>();
        Error::Setting(key.join("."), reword(error.inner().message(), others))
    })
}

pub fn to_table<T: Serialize>(settings: &T) -> Result<Table> {
    Table::try_from(settings)
        .map_err(|cause| Error::Failed(format!("the settings cannot be written: {cause}")))
}

/// All keys of a struct of settings. Unlike TOML, JSON keeps those that have no default.
pub fn keys<T: Default + Serialize>() -> Vec<String> {
    let all = serde_json::to_value(T::default()).unwrap_or_default();
    all.as_object().map_or(Vec::new(), |all| all.keys().cloned().collect())
}

/// What stands after the `=` of a setting is TOML, or else text.
pub fn assigned(text: &str) -> Value {
    text.trim().parse().unwrap_or_else(|_| Value::from(text.trim()))
}

/// Where `T` takes a list, a single value stands for a list of one.
pub fn singles_as_lists<T: Default + Serialize>(table: &mut Table) -> Result<()> {
    let defaults = to_table(&T::default())?;
    for (key, value) in table {
        if defaults.get(key).is_some_and(Value::is_array) && !value.is_array() {
            *value = Value::Array(vec![value.clone()]);
        }
    }
    Ok(())
}

/// The first dotted key whose values differ.
pub fn difference(one: &Table, other: &Table) -> Option<String> {
    one.keys().chain(other.keys()).find_map(|key| match (one.get(key), other.get(key)) {
        (Some(Value::Table(one)), Some(Value::Table(other))) => {
            Some(format!("{key}.{}", difference(one, other)?))
        }
        // As text, since NaN is not equal to itself.
        (one, other) => (one.map(Value::to_string) != other.map(Value::to_string)).then(|| key.clone()),
    })
}

pub fn is_default<T: Default + PartialEq>(settings: &T) -> bool {
    *settings == T::default()
}

/// Puts serde's message in the user's terms, and suggests the nearest name.
fn reword(message: &str, others: &[&str]) -> String {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).chain(others.iter().copied()).collect();
    let unknown = [("unknown field", "there is no such key"), ("unknown variant", "there is no such choice")];
    if let (Some((_, problem)), [given, known @ ..]) =
        (unknown.iter().find(|(start, _)| message.starts_with(start)), &quoted[..])
    {
        let likeness = |name: &&&str| strsim::jaro_winkler(&given.to_lowercase(), name);
        let nearest = known
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .filter(|name| likeness(name) > 0.8);
        let hint = nearest.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default();
        return format!("{problem} as `{given}`.{hint} Use one of: {}.", known.join(", "));
    }
    let plain = [
        ("usize", "a whole number from 0"),
        ("u64", "a whole number from 0"),
        ("f64", "a number"),
        ("a sequence", "a list, such as [1, 2]"),
        ("a boolean", "true or false"),
    ];
    let found = message.trim_start_matches("invalid type: ").trim_start_matches("invalid value: ");
    match found.split_once(", expected ") {
        Some((found, wanted)) if wanted.starts_with("struct") => {
            format!("found {found}. Give a table of keys.")
        }
        Some((found, wanted)) => {
            format!(
                "found {found}. Give {}.",
                plain.iter().find(|(name, _)| *name == wanted).map_or(wanted, |(_, plain)| plain)
            )
        }
        None => format!("{message}."),
    }
}
