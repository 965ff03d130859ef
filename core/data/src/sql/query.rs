//! One SQL expression that works values out in layers, so that none is written twice.

use std::collections::BTreeMap;

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// With an exponent, without which DuckDB takes it for a decimal.
pub fn number(value: impl Into<f64>) -> String {
    match value.into() + 0.0 {
        value if value < 0.0 => format!("({value:e})"),
        value => format!("{value:e}"),
    }
}

/// In brackets of a few each, since an expression may be only so deep.
pub fn sum(terms: &[String]) -> String {
    match terms.len() {
        0 => number(0),
        1..=30 => format!("({})", terms.join(" + ")),
        len => sum(&terms.chunks(len.div_ceil(30)).map(sum).collect::<Vec<_>>()),
    }
}

pub fn clamp(value: &str, low: &str, high: &str) -> String {
    format!("CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} ELSE {value} END")
}

/// The one of some `values` at a `place`.
pub fn pick(place: &str, values: &[String]) -> String {
    match values {
        [only] => only.clone(),
        _ => format!(
            "CASE {place} {}END",
            values.iter().enumerate().map(|(at, own)| format!("WHEN {at} THEN {own} ")).collect::<String>()
        ),
    }
}

#[derive(Default)]
struct Layer {
    /// The expressions with their names.
    values: Vec<(String, String)>,
    /// What follows the layer before in its `FROM`.
    rest: String,
}

pub struct Query {
    /// No column's name begins with it.
    prefix: String,
    layers: BTreeMap<usize, Layer>,
    tables: Vec<String>,
}

impl Query {
    pub fn new(columns: &[String]) -> Self {
        let is_free = |prefix: &String| columns.iter().all(|name| !name.to_lowercase().starts_with(prefix));
        let prefix = (1..).map(|len| "_".repeat(len) + "v").find(is_free).unwrap_or_default();
        Self { prefix, layers: BTreeMap::new(), tables: Vec::new() }
    }

    pub fn name(&self, own: &str) -> String {
        format!("{}{own}", self.prefix)
    }

    /// The name of an expression, which may use those of lower layers.
    pub fn define(&mut self, layer: usize, expression: String) -> String {
        let values = &mut self.layers.entry(layer).or_default().values;
        if let Some((_, name)) = values.iter().find(|(own, _)| *own == expression) {
            return name.clone();
        }
        let name = format!("{}{layer}_{}", self.prefix, values.len());
        values.push((expression, name.clone()));
        name
    }

    /// Gives a layer a row for each of some `rows`, whose columns have these `names`.
    pub fn cross(&mut self, layer: usize, names: &[String], rows: impl Iterator<Item = Vec<String>>) {
        let (table, rows) =
            (self.name("options"), rows.map(|row| format!("({})", row.join(", "))).collect::<Vec<_>>());
        self.tables.push(format!("{table}({}) AS (VALUES {})", names.join(", "), rows.join(", ")));
        self.layers.entry(layer).or_default().rest = format!(", {table}");
    }

    /// Keeps the first row of a layer for which a `condition` holds.
    pub fn keep_first(&mut self, layer: usize, condition: &str, order: &str) {
        self.layers.entry(layer).or_default().rest = format!(" WHERE {condition} ORDER BY {order} LIMIT 1");
    }

    pub fn select(&self, expression: &str) -> String {
        if self.layers.is_empty() {
            return expression.into();
        }
        let mut before = Some(self.name("start"));
        let mut tables = self.tables.clone();
        if self.layers.values().next().is_some_and(|first| first.rest.is_empty()) {
            before = None;
        } else {
            tables.push(format!("{} AS (SELECT 0 AS {}one)", self.name("start"), self.prefix));
        }
        for (at, Layer { values, rest }) in &self.layers {
            let values = values.iter().map(|(expression, name)| format!("\n    {expression} AS {name}"));
            let values: Vec<_> = before.iter().map(|_| " *".into()).chain(values).collect();
            let from = before
                .replace(self.name(&format!("layer{at}")))
                .map_or(String::new(), |own| format!("\n    FROM {own}{rest}"));
            // Without DISTINCT, SQLite would write each layer's expressions into the next.
            tables.push(format!("{}layer{at} AS (SELECT DISTINCT{}{from})", self.prefix, values.join(",")));
        }
        format!(
            "(WITH\n  {}\nSELECT {expression}\nFROM {})",
            tables.join(",\n  "),
            before.unwrap_or_default()
        )
    }
}
