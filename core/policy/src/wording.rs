//! How messages name a setting. The core knows only a job's keys, and each front end has its own word for them: a
//! flag, a keyword or a control.

use std::fmt;
use std::sync::OnceLock;

/// Words a job's key, by itself or with the values that it is to have.
pub type Wording = fn(key: &str, values: &[&str]) -> String;

static WORDING: OnceLock<Wording> = OnceLock::new();

/// A program's front end calls this once, at its start. Without it, settings are worded as in a job file.
pub fn install(wording: Wording) {
    WORDING.get_or_init(|| wording);
}

fn as_in_a_job(key: &str, values: &[&str]) -> String {
    match values {
        [] if key == "separator" => ", ".into(),
        [] => key.to_owned(),
        [plain @ ("true" | "false")] => format!("{key} = {plain}"),
        [value] => format!("{key} = {value:?}"),
        _ => format!("{key} = {values:?}"),
    }
}

/// Several that are to be pasted together.
pub fn joined(settings: &[String]) -> String {
    settings.join(&Setting::new("separator").to_string())
}

/// A setting in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    key: &'static str,
    value: Option<&'static str>,
}

impl Setting {
    pub const fn new(key: &'static str) -> Self {
        Self { key, value: None }
    }

    pub const fn to(self, value: &'static str) -> Self {
        Self { value: Some(value), ..self }
    }

    /// With the user's own names or numbers, ready to be pasted.
    pub fn with(self, values: &[impl AsRef<str>]) -> String {
        let values: Vec<_> = values.iter().map(AsRef::as_ref).collect();
        WORDING.get().copied().unwrap_or(as_in_a_job)(self.key, &values)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.with(self.value.as_slice()))
    }
}

pub const OBS: Setting = Setting::new("data.obs");
pub const KNOWN: Setting = Setting::new("data.known");
pub const IGNORE: Setting = Setting::new("data.ignore");
pub const ALLOWED: Setting = Setting::new("data.allowed");
pub const HISTORY: Setting = Setting::new("data.history");
pub const BLOCK: Setting = Setting::new("data.block");
pub const ACTION_KIND: Setting = Setting::new("data.action_kind");
pub const ACTION_LOW: Setting = Setting::new("data.action_low");
pub const ACTION_HIGH: Setting = Setting::new("data.action_high");
pub const NORMALIZED_ACTIONS: Setting = Setting::new("data.normalized_actions");
pub const TIME_LIMIT: Setting = Setting::new("data.time_limit");
pub const BAD_CELLS: Setting = Setting::new("data.bad_cells");
pub const ACTION: Setting = Setting::new("data.action");
pub const REWARD: Setting = Setting::new("data.reward");
pub const COST: Setting = Setting::new("data.cost");
pub const EPISODE: Setting = Setting::new("data.episode");
pub const CLUSTER: Setting = Setting::new("data.cluster");
pub const ROWS: Setting = Setting::new("data.rows");
pub const TIME: Setting = Setting::new("data.time");
pub const GAP: Setting = Setting::new("data.gap");
pub const PROPENSITY: Setting = Setting::new("data.propensity");
pub const TERMINATED: Setting = Setting::new("data.terminated");
pub const TRUNCATED: Setting = Setting::new("data.truncated");
pub const ENDINGS: Setting = Setting::new("data.endings");
pub const INTERVAL: Setting = Setting::new("data.interval");
pub const LAG: Setting = Setting::new("data.lag");
pub const HOLD: Setting = Setting::new("data.hold");
pub const LIMIT: Setting = Setting::new("data.limit");
pub const UNIT: Setting = Setting::new("data.unit");
pub const DECIMAL: Setting = Setting::new("data.decimal");
pub const DATES: Setting = Setting::new("data.dates");
pub const SHEET: Setting = Setting::new("data.sheet");
pub const LOG_POLICY: Setting = Setting::new("data.policy");
pub const ALGO: Setting = Setting::new("algo");
pub const STEPS: Setting = Setting::new("steps");
pub const ENV: Setting = Setting::new("env.id");
pub const DEVICE: Setting = Setting::new("device");
/// Acting with random variation, which is no key of a job.
pub const EXPLORE: Setting = Setting::new("explore");

pub const DROP_BAD_CELLS: Setting = BAD_CELLS.to("drop");
pub const INDEPENDENT_ROWS: Setting = ROWS.to("independent");
pub const PROCESS_ROWS: Setting = ROWS.to("process");
pub const CONTINUOUS_ACTIONS: Setting = ACTION_KIND.to("continuous");
pub const NOT_NORMALIZED: Setting = NORMALIZED_ACTIONS.to("false");
pub const DAY_FIRST: Setting = DATES.to("day-first");
pub const MONTH_FIRST: Setting = DATES.to("month-first");
pub const DECIMAL_POINT: Setting = DECIMAL.to("point");
pub const DECIMAL_COMMA: Setting = DECIMAL.to("comma");
pub const REAL_ENDINGS: Setting = ENDINGS.to("real");
pub const CUT_OFF_ENDINGS: Setting = ENDINGS.to("cut-off");
/// Assigning a trial; measuring it, given the column of its arms; and comparing two periods.
pub const ASSIGN: Setting = Setting::new("assign");
pub const COMPARE_ARMS: Setting = Setting::new("compare_arms");
pub const COMPARE_PERIODS: Setting = Setting::new("compare_periods");

/// What a front end can be asked to do.
pub const TRAIN: Setting = Setting::new("command.train");
pub const TUNE: Setting = Setting::new("command.tune");
pub const RESUME: Setting = Setting::new("command.resume");
pub const EVALUATE: Setting = Setting::new("command.evaluate");
pub const COMPARE: Setting = Setting::new("command.compare");
pub const ROLLOUT: Setting = Setting::new("command.rollout");
/// Training the job in a file again, with the setting that follows.
pub const AGAIN: Setting = Setting::new("again");

/// How a job is run, and where its files go.
pub const DATA: Setting = Setting::new("data.train");
pub const OUT: Setting = Setting::new("out");
pub const OVERWRITE: Setting = Setting::new("overwrite");
pub const POLICY: Setting = Setting::new("policy");
pub const PREVIOUS: Setting = Setting::new("previous");
pub const TRIALS: Setting = Setting::new("trials");
pub const RAY: Setting = Setting::new("ray");
pub const SHARED_PATHS: Setting = Setting::new("shared_paths");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_front_end_a_setting_reads_as_in_a_job_file() {
        assert_eq!(format!("{BLOCK}; {PROCESS_ROWS}"), r#"data.block; data.rows = "process""#);
        assert_eq!(NOT_NORMALIZED.to_string(), "data.normalized_actions = false");
        assert_eq!(OBS.with(&["age", "last spend"]), r#"data.obs = ["age", "last spend"]"#);
    }
}
