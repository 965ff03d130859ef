//! The settings that the page has a field for.

use offbeat_learn::algo::OFFLINE_LABELS;

pub enum Kind {
    /// One TOML value, or else text.
    Value,
    Text,
    /// Between commas.
    Numbers,
    Names,
    /// One to a line.
    Texts,
    /// Values with their labels. The first is empty, and leaves the key out.
    Choice(&'static [(&'static str, &'static str)]),
    /// Any keys, as one `KEY=VALUE` to a line.
    Lines,
    /// The same, for keys inside the field's own.
    Table,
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
        "For a log of several policies (`--log-policy`).",
    ),
];

pub const TABLE: &[Field] = &[
    field(
        "data.reward",
        "Reward",
        Kind::Text,
        "guessed",
        "A column, or a formula such as `sales - 2 * (offer == 'coupon')` (`--reward`).",
    ),
    field(
        "data.cost",
        "Or a cost",
        Kind::Text,
        "none",
        "In place of the reward: what to make small (`--cost`).",
    ),
    field(
        "data.rows",
        "Without an episode column",
        Kind::Choice(&[
            ("", "Guessed"),
            ("independent", "Each row stands alone"),
            ("process", "One running process"),
        ]),
        "",
        "If one customer's or batch's rows form a sequence, make that column the episode (`--rows`).",
    ),
    field(
        "data.endings",
        "Without an end flag",
        Kind::Choice(&[
            ("", "Not stated"),
            ("cut_off", "Episodes would have gone on"),
            ("real", "Episodes really end"),
        ]),
        "",
        "Needed where episodes differ in length (`--endings`).",
    ),
    field(
        "data.reward_delay",
        "Reward delay, in rows",
        Kind::Value,
        "0",
        "The reward stands this many rows after its decision (`--reward-delay`).",
    ),
    field(
        "data.gap",
        "Longest pause",
        Kind::Text,
        "found in the log",
        "After a longer one, such as 10min, a new episode starts (`--gap`).",
    ),
    field(
        "data.interval",
        "Time between rows",
        Kind::Text,
        "as in the log",
        "Resamples to each column's latest reading, such as every 5min (`--interval`).",
    ),
    field(
        "data.hold",
        "A decision stands for",
        Kind::Text,
        "found in the log",
        "In a process: a time such as 4h, or a number of rows (`--hold`).",
    ),
    field(
        "data.lag",
        "Recorded late",
        Kind::Names,
        "found in the log",
        "Such as purity=4h, for a laboratory's values (`--lag`).",
    ),
    field(
        "data.limit",
        "Limits on what is measured",
        Kind::Texts,
        "none",
        "One to a line, such as `pressure <= 7.5` (`--limit`).",
    ),
    field(
        "data.max_move",
        "Largest moves",
        Kind::Names,
        "any",
        "From one decision to the next, such as feed_sp=0.5 (`--max-move`).",
    ),
];

pub const DECISION: &[Field] = &[
    field(
        "data.budget",
        "Budget",
        Kind::Text,
        "none",
        "On the mean per decision, such as `cost <= 2` or `(offer == 'call') <= 0.1` (`--budget`).",
    ),
    field(
        "data.by",
        "Gain by",
        Kind::Text,
        "no column",
        "Also gives the gain for each of a column's values or quartiles (`--by`).",
    ),
    field(
        "data.unit",
        "The reward counts",
        Kind::Text,
        "not stated",
        "Such as EUR, or EUR/h for a rate (`--unit`).",
    ),
    field(
        "data.per",
        "Add the gain up over",
        Kind::Text,
        "one decision",
        "A number of decisions, or hour, day, week, month, quarter or year (`--per`).",
    ),
];

pub const CELLS: &[Field] = &[field(
    "data.bad_cells",
    "Blank or bad cells",
    Kind::Choice(&[
        ("", "Learn from blank inputs"),
        ("refuse", "Stop, and list them"),
        ("fill", "Take bad inputs as blank"),
        ("drop", "Drop their rows"),
    ]),
    "",
    "Unless you choose otherwise, any other bad cell stops the run (`--bad-cells`).",
)];

pub const SPELLING: &[Field] = &[
    field(
        "data.decimal",
        "Decimal mark",
        Kind::Choice(&[
            ("", "Found in the file"),
            ("point", "Point, as in 1.5"),
            ("comma", "Comma, as in 1,5"),
        ]),
        "",
        "For tables (`--decimal`).",
    ),
    field(
        "data.dates",
        "3/4/2024 means",
        Kind::Choice(&[("", "Found in the file"), ("day_first", "3 April"), ("month_first", "March 4")]),
        "",
        "For tables (`--dates`).",
    ),
    field("data.sheet", "Sheet", Kind::Text, "the first with a table", "Of a workbook (`--sheet`)."),
];

/// The editor of a table's columns fills these in.
pub const ROLES: &[Field] = &[
    field("data.action", "", Kind::Names, "", ""),
    field("data.categories", "", Kind::Names, "", ""),
    field("data.episode", "", Kind::Text, "", ""),
    field("data.time", "", Kind::Text, "", ""),
    field("data.propensity", "", Kind::Text, "", ""),
    field("data.cluster", "", Kind::Text, "", ""),
    field("data.terminated", "", Kind::Text, "", ""),
    field("data.truncated", "", Kind::Text, "", ""),
];

/// All that says how a log is read.
pub const DATA: &[&[Field]] = &[ACTIONS, READING, TABLE, DECISION, CELLS, SPELLING, ROLES];

const METHODS: [(&str, &str); 1 + OFFLINE_LABELS.len()] = {
    let mut all = [("", "Try several (auto)"); _];
    all.split_at_mut(1).1.copy_from_slice(OFFLINE_LABELS);
    all
};

pub const TRAINING: &[Field] = &[
    field(
        "algo",
        "Method",
        Kind::Choice(&METHODS),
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

pub const TUNING: &[Field] = &[
    field(
        "search",
        "Settings to vary",
        Kind::Table,
        "params.lr = { log_uniform = [1e-4, 1e-2] }",
        "One to a line, as `uniform`, `log_uniform`, `integer` or `choice`: `model.hidden = { choice = [[], [64]] }` (`search`).",
    ),
    field(
        "tune.trials",
        "Trials",
        Kind::Value,
        "20",
        "Each trains one policy. The best gets the verdict (`tune.trials`).",
    ),
];

/// What a click fills in. Every method has these keys.
pub const USUAL_SEARCH: &str =
    "params.lr = { log_uniform = [1e-4, 1e-2] }\nmodel.hidden = { choice = [[32], [64, 64], [128, 128]] }";

/// The examples are simple enough for less work than the defaults do.
pub const EXAMPLE: &[(&str, &str)] =
    &[("algo", "marwil"), ("steps", "2000"), ("more", "evaluation.models = 5")];

/// The rest are no keys of a job.
pub const OWN_POLICY: &[Field] = &[
    field(
        "rule",
        "Your rule",
        Kind::Texts,
        "if(spend > 200, 'call', 'nothing')",
        "A formula for the decision, or one line for each of its columns (`--rule`).",
    ),
    field(
        "proposed",
        "Or a column",
        Kind::Texts,
        "my_offer",
        "For single decisions: it holds what your policy does in each row (`--proposed`).",
    ),
];

pub const AGAINST: &[Field] = &[field(
    "against",
    "Against this rule",
    Kind::Texts,
    "what was logged",
    "A formula, or one line for each of the decision's columns (`--against`).",
)];

pub const ARMS: &[Field] = &[
    field("arm", "The column of arms", Kind::Text, "arm", "It says which arm each row was in (`--arm`)."),
    field(
        "control",
        "The control arm",
        Kind::Text,
        "control",
        "The one that went on as before (`--control`).",
    ),
    field(
        "planned",
        "The share that was planned",
        Kind::Text,
        "the nearest round one",
        "The chance that the policy's arm was to have (`--share`).",
    ),
];

pub const ADVICE: &[Field] = &[
    field(
        "share",
        "Share for a trial",
        Kind::Text,
        "no trial",
        "Such as 0.5. Only that share gets advice, at random, and a column `arm` says which (`--share`).",
    ),
    field(
        "expected",
        "Expected rewards",
        Kind::Choice(&[("", "Leave out"), ("true", "Add one for each choice")]),
        "",
        "For single decisions (`--expected`).",
    ),
];
