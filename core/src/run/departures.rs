//! Where a job departs from the defaults, to set runs side by side.

use std::collections::BTreeMap;

use offbeat_policy::error::Result;
use offbeat_policy::settings::to_table;
use toml::{Table, Value};

use super::job::Job;
use super::job_text::JobText;

/// Each value as text, by its dotted key. Single precision hides how a number was written and stored.
fn dotted(table: Table) -> BTreeMap<String, String> {
    let entries = |(key, value): (String, Value)| match value {
        Value::Table(inner) => {
            dotted(inner).into_iter().map(|(own, text)| (format!("{key}.{own}"), text)).collect()
        }
        Value::Float(number) => vec![(key, (number as f32).to_string())],
        Value::String(text) => vec![(key, text)],
        other => vec![(key, other.to_string())],
    };
    table.into_iter().flat_map(entries).collect()
}

impl Job {
    /// Its settings that are not the defaults, and those defaults, each by its dotted key.
    pub fn departures(&self) -> Result<[BTreeMap<String, String>; 2]> {
        let mut usual = JobText::default();
        usual.set("algo", Some(self.algo.as_str()))?;
        let usual =
            dotted(to_table(&Self { params: self.algo.default_params()?, ..usual.unchecked_job()? })?);
        let mut own = dotted(to_table(self)?);
        own.retain(|key, text| usual.get(key) != Some(text));
        Ok([own, usual])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_that_is_written_out_is_no_departure() {
        let job =
            Job::from_toml("algo = 'marwil'\nsteps = 10000\nparams = { lr = 0.001, beta = 3 }").unwrap();
        assert_eq!(job.departures().unwrap()[0], [("params.beta".into(), "3".into())].into());
    }
}
