//! The settings that the page has a control for, and how messages name them. `offbeat serve` uses this file too.

use offbeat_learn::algo::OFFLINE_LABELS;

pub enum Kind {
    Number,
    Whole,
    /// Whole numbers between commas.
    Widths,
    Text,
    /// Between commas.
    Names,
    /// One to a line.
    Texts,
    /// Values with their labels. The first is empty, and leaves the key out.
    Choice(&'static [(&'static str, &'static str)]),
    /// Any keys, as one `KEY=VALUE` to a line.
    Lines,
    /// The same, for keys inside the field's own.
    Table,
    /// The one column that has a role, and the several.
    Column,
    Columns,
    /// It is part of an answer that sets several keys.
    Part,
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

const fn choice(
    key: &'static str,
    label: &'static str,
    choices: &'static [(&'static str, &'static str)],
    hint: &'static str,
) -> Field {
    field(key, label, Kind::Choice(choices), "", hint)
}

const fn plain(key: &'static str, label: &'static str, kind: Kind) -> Field {
    field(key, label, kind, "", "")
}

pub const DECISION_KIND: &[Field] = &[choice(
    "data.action_kind",
    "A decision is",
    &[("", "Guessed from its values"), ("discrete", "One of a few choices"), ("continuous", "An amount")],
    "Whole numbers are guessed to be choices.",
)];

/// With the column `data.reward`, these make up the reward or the cost.
pub const RESULT: &[Field] = &[
    choice(
        "direction",
        "Better is",
        &[("", "Guessed from its name"), ("higher", "Higher"), ("lower", "Lower")],
        "",
    ),
    field("formula", "Or a formula", Kind::Text, "", "Such as `sales - 2 * (offer == 'coupon')`."),
];

pub const ROWS: &[Field] = &[choice(
    "data.rows",
    "How the rows relate",
    &[("", "Guessed"), ("independent", "Each row stands alone"), ("process", "One running process")],
    "If each batch or customer has rows that follow one another, give its column the role “Joins rows into an episode”.",
)];

pub const LIMITS: &[Field] = &[
    field(
        "data.limit",
        "Limits on what is measured",
        Kind::Texts,
        "none",
        "One to a line, such as `pressure <= 7.5`.",
    ),
    field(
        "data.budget",
        "Budget",
        Kind::Text,
        "none",
        "On the mean per decision, such as `cost <= 2` or `(offer == 'call') <= 0.1`.",
    ),
];

/// Each amount has a field for each.
pub const AMOUNTS: &[Field] = &[
    plain("data.action_low", "Lowest", Kind::Part),
    plain("data.action_high", "Highest", Kind::Part),
    plain("data.max_move", "Largest move", Kind::Part),
];

pub const WORTH: &[Field] = &[
    field("data.unit", "The result counts", Kind::Text, "not stated", "Such as EUR, or EUR/h for a rate."),
    field(
        "data.per",
        "Add the gain up over",
        Kind::Text,
        "one decision",
        "A number of decisions, or hour, day, week, month, quarter or year.",
    ),
    field(
        "data.by",
        "Gain by",
        Kind::Text,
        "no column",
        "A column, for each of whose values the gain is given too.",
    ),
];

pub const READING: &[Field] = &[
    field(
        "data.obs",
        "Use only these inputs",
        Kind::Names,
        "guessed",
        "Names between commas; all in quotes if one holds a comma.",
    ),
    field("data.ignore", "Left out", Kind::Names, "nothing", "Names of inputs, likewise."),
    field(
        "data.allowed",
        "Allows a choice",
        Kind::Names,
        "guessed",
        "Inputs of 0 or 1, one for each choice.",
    ),
    field(
        "data.time_limit",
        "Time limit, in steps",
        Kind::Whole,
        "found in the log",
        "Episodes this long were cut off.",
    ),
    field(
        "data.history",
        "Readings to look back on",
        Kind::Whole,
        "1",
        "More show what is still on its way in a process with delays.",
    ),
    field(
        "data.block",
        "Block length, in steps",
        Kind::Whole,
        "50 to 200, if unbroken",
        "An unbroken log is cut into blocks that count as episodes.",
    ),
    choice(
        "data.normalized_actions",
        "Amounts were logged",
        &[("", "Not stated"), ("false", "In my units"), ("true", "Normalised, -1 to 1")],
        "RLlib logs -1 to 1 for the lowest and the highest.",
    ),
    field("data.policy", "Whose steps", Kind::Text, "the only policy's", "For a log of several policies."),
    choice(
        "data.bad_cells",
        "Blank or bad cells",
        &[
            ("", "Learn from blank inputs"),
            ("refuse", "Stop, and list them"),
            ("fill", "Take bad inputs as blank"),
            ("drop", "Drop their rows"),
        ],
        "Unless you choose otherwise, any other bad cell stops the run.",
    ),
];

pub const TIMING: &[Field] = &[
    field(
        "data.hold",
        "A decision stands for",
        Kind::Text,
        "found in the log",
        "In a process: a time such as 4h, or a number of rows.",
    ),
    field(
        "data.lag",
        "Recorded late",
        Kind::Names,
        "found in the log",
        "Such as purity=4h, for a laboratory's values.",
    ),
    field(
        "data.reward_delay",
        "The result comes later by",
        Kind::Whole,
        "0",
        "It stands this many rows after its decision.",
    ),
    field(
        "data.interval",
        "Time between rows",
        Kind::Text,
        "as in the log",
        "Takes each column's latest reading, such as every 5min.",
    ),
    field(
        "data.gap",
        "Longest pause",
        Kind::Text,
        "found in the log",
        "After a longer one, such as 10min, a new episode starts.",
    ),
    choice(
        "data.endings",
        "Where an episode stops",
        &[("", "Not stated"), ("cut_off", "It would have gone on"), ("real", "It really ends")],
        "Needed where episodes differ in length, and no column says why.",
    ),
];

pub const SPELLING: &[Field] = &[
    choice(
        "data.decimal",
        "Decimal mark",
        &[("", "Found in the file"), ("point", "Point, as in 1.5"), ("comma", "Comma, as in 1,5")],
        "",
    ),
    choice(
        "data.dates",
        "3/4/2024 means",
        &[("", "Found in the file"), ("day_first", "3 April"), ("month_first", "March 4")],
        "",
    ),
    field("data.sheet", "Sheet", Kind::Text, "the first with a table", "Of a workbook."),
];

/// The questions about a table and the editor of its columns fill these in.
pub const ROLES: &[Field] = &[
    plain("data.action", "The decision", Kind::Names),
    plain("data.reward", "The result", Kind::Part),
    plain("data.known", "What did you know?", Kind::Names),
    plain("data.categories", "Known before, as a category", Kind::Columns),
    plain("data.episode", "Joins rows into an episode", Kind::Column),
    plain("data.time", "Time", Kind::Column),
    plain("data.propensity", "The decision's probability", Kind::Column),
    plain("data.cluster", "Groups rows that are not independent", Kind::Column),
    plain("data.terminated", "Marks a real ending", Kind::Column),
    plain("data.truncated", "Marks a cut-off", Kind::Column),
];

/// All that says how a log is read.
pub const DATA: &[&[Field]] =
    &[ROLES, DECISION_KIND, RESULT, ROWS, LIMITS, AMOUNTS, WORTH, READING, TIMING, SPELLING];

const METHODS: [(&str, &str); 1 + OFFLINE_LABELS.len()] = {
    let mut all = [("", "Try several (auto)"); _];
    all.split_at_mut(1).1.copy_from_slice(OFFLINE_LABELS);
    all
};

pub const TRAINING: &[Field] = &[
    choice(
        "algo",
        "Method",
        &METHODS,
        "Auto keeps the surest gain. One method alone is several times quicker.",
    ),
    field("steps", "Updates", Kind::Whole, "10000", "More take longer, and may learn more."),
    field("model.hidden", "Layer widths", Kind::Widths, "64, 64", "Wider fits more, and is slower."),
    field("params.lr", "Learning rate", Kind::Number, "0.001", "Higher learns faster, and less steadily."),
    field(
        "params.batch_size",
        "Steps per update",
        Kind::Whole,
        "256, or less for auto",
        "Higher is steadier, and slower.",
    ),
    field(
        "evaluation.test_share",
        "Share kept for the verdict",
        Kind::Number,
        "chosen by the log's size",
        "Left empty, each part of a small log judges what was learned from the rest.",
    ),
    field("seed", "Seed", Kind::Whole, "0", "The same seed repeats a run."),
    choice(
        "device",
        "Compute on",
        &[("", "Chosen by size (auto)"), ("cpu", "CPU"), ("wgpu", "GPU (WebGPU)")],
        "Small networks are faster on the CPU.",
    ),
    field("more", "Other settings", Kind::Lines, "params.beta = 2", "Any key of a job file, one to a line."),
];

pub const TUNING: &[Field] = &[
    field(
        "search",
        "Settings to vary",
        Kind::Table,
        "params.lr = { log_uniform = [1e-4, 1e-2] }",
        "One to a line, as `uniform`, `log_uniform`, `integer` or `choice`: `model.hidden = { choice = [[], [64]] }`.",
    ),
    field("tune.trials", "Trials", Kind::Whole, "20", "Each trains one policy. The best gets the verdict."),
];

/// What a click fills in. Every method has these keys.
pub const USUAL_SEARCH: &str =
    "params.lr = { log_uniform = [1e-4, 1e-2] }\nmodel.hidden = { choice = [[32], [64, 64], [128, 128]] }";

/// The rest are no keys of a job.
pub const OWN_POLICY: &[Field] = &[
    field(
        "rule",
        "Your rule",
        Kind::Texts,
        "if(spend > 200, 'call', 'nothing')",
        "A formula for the decision, or one line for each of its columns.",
    ),
    field(
        "proposed",
        "Or a column",
        Kind::Texts,
        "my_offer",
        "For single decisions: it holds what your policy does in each row.",
    ),
];

pub const AGAINST: &[Field] = &[field(
    "against",
    "Against this rule",
    Kind::Texts,
    "what was logged",
    "A formula, or one line for each of the decision's columns.",
)];

pub const ARMS: &[Field] = &[
    field(
        "arm",
        "The column of arms",
        Kind::Text,
        "arm",
        "It says which group of the trial each row was in.",
    ),
    field("control", "The control arm", Kind::Text, "control", "The group that went on as before."),
    field(
        "planned",
        "The share that was planned",
        Kind::Number,
        "the nearest round one",
        "The chance that the policy's group was to have.",
    ),
];

pub const ADVICE: &[Field] = &[
    field(
        "share",
        "Share for a trial",
        Kind::Number,
        "no trial",
        "Such as 0.5. Only that share gets advice, at random, and a column `arm` says which.",
    ),
    choice(
        "expected",
        "Expected results",
        &[("", "Leave out"), ("true", "Add one for each choice")],
        "For single decisions.",
    ),
];

fn all() -> impl Iterator<Item = &'static Field> {
    DATA.iter().chain(&[TRAINING, TUNING, OWN_POLICY, AGAINST, ARMS, ADVICE]).copied().flatten()
}

/// The control that sets a key, or the table or list that it is in.
pub fn find(key: &str) -> Option<&'static Field> {
    let key = if key == "data.cost" { "data.reward" } else { key };
    all().find(|field| {
        key.strip_prefix(field.key).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    })
}

fn quoted(field: &Field) -> String {
    format!("“{}”", field.label)
}

/// The first control that [`wording`] has named in a message.
pub fn named_in(message: &str) -> Option<&'static Field> {
    all()
        .filter_map(|field| Some((message.find(&quoted(field))?, field)))
        .min_by_key(|(at, _)| *at)
        .map(|(_, field)| field)
}

/// A control, with what it is to be set to.
pub fn wording(key: &str, values: &[&str]) -> String {
    let value = values.join(", ");
    let Some(field) = find(key) else {
        return match key {
            "separator" => "; ".into(),
            "assign" => "“Share for a trial” in the Use step".into(),
            "compare_arms" | "command.compare" => "“Measure a trial”".into(),
            "compare_periods" => "“Compare before and after”".into(),
            "command.evaluate" => "“Judge it on a later log”".into(),
            "command.train" | "again" => "training without a search".into(),
            "command.tune" => "“Search for better settings”".into(),
            "explore" => "the command `offbeat act POLICY --explore`".into(),
            _ if let Some(name) = key.strip_prefix("command.") => format!("the command `offbeat {name}`"),
            _ if values.is_empty() => format!("{key} under “Other settings”"),
            _ => format!("{key} = {value} under “Other settings”"),
        };
    };
    let name = quoted(field);
    match (&field.kind, values) {
        (Kind::Column | Kind::Columns, []) => format!("a column the role {name}"),
        (Kind::Column | Kind::Columns, _) => format!("{value} the role {name}"),
        _ if key == "data.cost" => "“Better is”: Lower".into(),
        (_, []) => name,
        _ if key == "data.reward" && value.starts_with('+') => "“Better is”: Higher".into(),
        (Kind::Choice(choices), _) => {
            let label = choices.iter().find(|(code, _)| *code == value.replace('-', "_"));
            format!("{name}: {}", label.map_or(&*value, |(_, label)| label))
        }
        _ => format!("{name}: {value}"),
    }
}

/// A message with the keys that it has as code replaced by their controls.
pub fn without_keys(message: &str) -> String {
    let part = |(at, text): (usize, &str)| match all().find(|field| field.key == text && text.contains('.')) {
        _ if at % 2 == 0 || text.contains('“') => text.to_owned(),
        Some(field) => quoted(field),
        None => format!("`{text}`"),
    };
    if message.matches('`').count() % 2 == 1 {
        message.into()
    } else {
        message.split('`').enumerate().map(part).collect()
    }
}
