//! The flags that say how a log is read. Each sets the key of `[data]` that has its name.

use clap::Args;
use clap::builder::RangedU64ValueParser;
use offbeat_core::Result;
use offbeat_core::run::JobText;
use serde::Serialize;

/// Whole numbers that a TOML file can hold.
pub fn from(least: u64) -> RangedU64ValueParser {
    (least..=i64::MAX as u64).into()
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading the log")]
pub struct DataFlags {
    /// Use only these observation columns, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    obs: Vec<String>,
    /// Leave out these observation columns
    #[arg(long, value_name = "K,L", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Observation columns that are 1 where a choice was allowed, in order of its code or named after it [default: action_mask]
    #[arg(long, value_name = "M,N", value_delimiter = ',')]
    allowed: Vec<String>,
    /// How many of the latest observations the policy sees [default: 1]
    #[arg(long, value_name = "N", value_parser = from(1))]
    history: Option<u64>,
    /// Cut an unbroken log into blocks of this many steps, which count as episodes [default: 50 to 200]
    #[arg(long, value_name = "STEPS", value_parser = from(1))]
    block: Option<u64>,
    /// Choices or amounts: one kind for all numbers of an action, or one each [default: whole numbers are discrete]
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = ["discrete", "continuous"])]
    action_kind: Vec<String>,
    /// The least value of each action, in your units [default: the least in the log]
    #[arg(long, value_name = "0,0", value_delimiter = ',', allow_hyphen_values = true)]
    action_low: Vec<f64>,
    /// The greatest value of each action [default: the greatest in the log]
    #[arg(long, value_name = "10,200", value_delimiter = ',', allow_hyphen_values = true)]
    action_high: Vec<f64>,
    /// Actions were logged in [-1, 1], standing for the limits; RLlib does this by default
    #[arg(long, value_name = "false", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    normalized_actions: Option<bool>,
    /// Episodes that end after this many steps were cut off, whatever their flag says
    #[arg(long, value_name = "STEPS", value_parser = from(1))]
    time_limit: Option<u64>,
    /// Whose steps to read from a log of several policies
    #[arg(long, value_name = "NAME")]
    #[serde(rename = "policy")]
    log_policy: Option<String>,
    /// Refuse blank and bad cells, drop their rows, or take bad inputs as blank [default: a table's blank inputs are learned from, and all else is refused]
    #[arg(long, value_name = "HOW", value_parser = ["refuse", "drop", "fill"])]
    bad_cells: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    roles: RoleFlags,
    #[command(flatten)]
    #[serde(flatten)]
    process: ProcessFlags,
    #[command(flatten)]
    #[serde(flatten)]
    decision: DecisionFlags,
    #[command(flatten)]
    #[serde(flatten)]
    spelling: SpellingFlags,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "A table's columns (guessed unless given)")]
struct RoleFlags {
    /// The columns that hold the decision
    #[arg(long, value_name = "C,D", value_delimiter = ',')]
    action: Vec<String>,
    /// What the decision earned: a column, or a formula such as "sales - 2 * (offer == 'coupon')"
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    reward: Option<String>,
    /// In place of --reward: what to make small, as a column or a formula
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    cost: Option<String>,
    /// The reward stands this many rows after its decision [default: 0]
    #[arg(long, value_name = "ROWS", value_parser = from(0))]
    reward_delay: Option<u64>,
    /// The column that joins rows into a run, such as a batch or a customer
    #[arg(long, value_name = "F")]
    episode: Option<String>,
    /// Without that column: whether each row stands alone, or they follow one running process
    #[arg(long, value_name = "HOW", value_parser = ["independent", "process"])]
    rows: Option<String>,
    /// Among single decisions: the column whose rows are not independent, such as a store that was treated as a whole
    #[arg(long, value_name = "COLUMN")]
    cluster: Option<String>,
    /// The column that orders the rows
    #[arg(long, value_name = "G")]
    time: Option<String>,
    /// Start a new episode after a longer pause than this, such as 10min
    #[arg(long, value_name = "TIME")]
    gap: Option<String>,
    /// The logger's probability of its action or of one of two choices, or the logarithm of that
    #[arg(long, value_name = "H")]
    propensity: Option<String>,
    /// The column that marks a real ending
    #[arg(long, value_name = "I")]
    terminated: Option<String>,
    /// The column that marks an episode that was cut off
    #[arg(long, value_name = "J")]
    truncated: Option<String>,
    /// Without those columns: whether episodes really end, or are cut off
    #[arg(long, value_name = "HOW", value_parser = ["real", "cut-off"])]
    endings: Option<String>,
    /// Columns that were known before each decision; the other inputs are still guessed
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    known: Vec<String>,
    /// Columns whose numbers are only names, such as a shop's
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categories: Vec<String>,
    /// In an export with one reading to a row: the column that names the sensor
    #[arg(long, value_name = "COLUMN")]
    tag: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "A process")]
struct ProcessFlags {
    /// Resample the table to one row in this time, such as 5min, with each column's latest reading
    #[arg(long, value_name = "TIME")]
    interval: Option<String>,
    /// The column is recorded this long after what it measures, such as purity=4h [default: found in the log]
    #[arg(long, value_name = "COLUMN=TIME", value_delimiter = ',')]
    lag: Vec<String>,
    /// How long a decision stands, such as 4h, or a number of rows [default: found in the log]
    #[arg(long, value_name = "TIME")]
    hold: Option<String>,
    /// A limit on a measured quantity, such as 'pressure <= 7.5'; may be repeated
    #[arg(long, value_name = "FORMULA <= N", allow_hyphen_values = true)]
    limit: Vec<String>,
    /// The largest change from one decision to the next, such as feed_sp=0.5
    #[arg(long, value_name = "ACTION=N", value_delimiter = ',')]
    max_move: Vec<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "The decision")]
struct DecisionFlags {
    /// A bound on the mean per decision, such as 'cost <= 2' or "(offer == 'call') <= 0.1"
    #[arg(long, value_name = "FORMULA <= N", allow_hyphen_values = true)]
    budget: Option<String>,
    /// Also give the gain for each value or quartile of this column
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// What the reward counts, such as EUR, or EUR/h for a rate
    #[arg(long, value_name = "UNIT")]
    unit: Option<String>,
    /// Add the gain up over so many decisions, or over an hour, day, week, month, quarter or year
    #[arg(long, value_name = "N or PERIOD")]
    per: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "A table's spelling (found in the file unless given)")]
pub struct SpellingFlags {
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = ["point", "comma"])]
    decimal: Option<String>,
    /// What 3/4/2024 means
    #[arg(long, value_name = "ORDER", value_parser = ["day-first", "month-first"])]
    dates: Option<String>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl DataFlags {
    pub fn apply(&self, job: &mut JobText) -> Result<()> {
        if self.roles.reward.is_some() || self.roles.cost.is_some() {
            ["reward", "cost"].into_iter().for_each(|key| job.remove("data", key));
        }
        job.set_all("data", self)
    }
}
