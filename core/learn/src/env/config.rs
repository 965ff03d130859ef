//! The `[env]` table of a job, and the built-in environments by name.

use offbeat_policy::TrainedPolicy;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::settings::from_table;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::market::{Market, MarketConfig};
use super::{BuiltinEnv, Environment, Simulator, cartpole, inventory, offers, pendulum, process};

const BUILT_IN: [&str; 6] = ["cartpole", "pendulum", "process", "inventory", "offers", "market"];
/// The longest episode that a built-in environment may be asked for.
const MAX_TIME_LIMIT: usize = 100_000;
/// Where whole episodes are played, one without a known time limit is cut off after this many steps.
pub const ENDLESS: usize = 10_000;
/// A job names a log, an environment or hooks that its caller holds by this and a name.
pub const IN_MEMORY: &str = "memory:";
const MAX_COPIES: usize = 1024;
const MAX_WORKERS: usize = 256;

/// Opens an environment to play whole episodes in. Only the command can open all kinds.
pub type Opener<'a> = &'a dyn Fn(&EnvConfig) -> Result<Box<dyn Environment>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EnvConfig {
    /// The name of a built-in one, `gym:ID` or `python:FILE.py:NAME`.
    pub id: String,
    /// Copies that online training steps side by side, from 1 to 1,024.
    pub count: Option<usize>,
    /// Episodes are cut off after this many steps.
    pub time_limit: Option<usize>,
    /// The processes that a Python environment's copies are shared among.
    pub workers: Option<usize>,
    /// The seconds that one copy's step or reset may take in Python.
    pub timeout: Option<f64>,
    /// The environment's own settings.
    pub config: toml::Table,
}

/// What an id names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source<'a> {
    BuiltIn,
    Gym(&'a str),
    Python {
        file: &'a str,
        name: &'a str,
    },
    /// An object or a factory of the Python that has called Offbeat.
    Object,
    /// A Rust program's own.
    Own,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuiltinEnvConfig {
    time_limit: Option<usize>,
}

impl EnvConfig {
    /// The id of [`Source::Own`].
    pub const OWN: &str = "own";

    pub fn new(id: &str, time_limit: Option<usize>) -> Self {
        Self { id: id.to_owned(), time_limit, ..Self::default() }
    }

    pub fn source(&self) -> Result<Source<'_>> {
        let refuse = |form: &str| {
            Error::Setting("env.id".into(), format!("{:?} is not complete. Write {form}.", self.id))
        };
        match self.id.split_once(':') {
            Some(("gym", "")) => Err(refuse("gym:ID, such as gym:CartPole-v1")),
            Some(("gym", id)) => Ok(Source::Gym(id)),
            Some(("python", rest)) => rest
                .rsplit_once(':')
                .filter(|(file, name)| file.ends_with(".py") && !name.is_empty())
                .map(|(file, name)| Source::Python { file, name })
                .ok_or_else(|| {
                    refuse("python:FILE.py:NAME, where NAME is a class or a function in that file")
                }),
            _ if self.id.starts_with(IN_MEMORY) => Ok(Source::Object),
            _ => Ok(if self.id == Self::OWN { Source::Own } else { Source::BuiltIn }),
        }
    }

    pub fn is_python(&self) -> bool {
        matches!(self.source(), Ok(Source::Gym(_) | Source::Python { .. } | Source::Object))
    }

    /// Whether it is stepped in the process of the Python that has called Offbeat.
    pub fn is_local(&self) -> bool {
        self.source() == Ok(Source::Object) && self.workers.is_none()
    }

    /// With one process at most, for the copies that play whole episodes.
    pub fn alone(&self) -> Self {
        Self { workers: self.workers.map(|_| 1), ..self.clone() }
    }

    /// The table as a policy keeps it: without the folder of a Python file, and without how it was run.
    pub fn portable(&self) -> Self {
        let id = match self.source() {
            Ok(Source::Python { file, name }) => {
                format!("python:{}:{name}", file.rsplit(['/', '\\']).next().unwrap_or(file))
            }
            Ok(Source::BuiltIn) => self.id.to_lowercase().trim_end_matches("-v1").to_owned(),
            _ => self.id.clone(),
        };
        Self { id, time_limit: self.time_limit, config: self.config.clone(), ..Self::default() }
    }

    /// Takes the settings that are left open from the environment that `policy` was trained in, if this is that one.
    pub fn inherit(&mut self, policy: &TrainedPolicy) {
        let stored = policy.env().and_then(|env| toml::from_str::<Self>(env).ok());
        if let Some(Self { time_limit, mut config, .. }) =
            stored.filter(|stored| stored.id == self.portable().id)
        {
            if self.time_limit.is_some() && !self.is_python() {
                config.remove("time_limit");
            }
            self.time_limit =
                self.time_limit.or(time_limit.filter(|_| !self.config.contains_key("time_limit")));
            config.extend(std::mem::take(&mut self.config));
            self.config = config;
        }
    }

    /// With a log's time limit, unless it has one. Returns are comparable only over episodes of the same length.
    pub fn as_long_as(&self, time_limit: Option<usize>) -> Self {
        let is_open =
            self.time_limit.is_none() && (self.is_python() || !self.config.contains_key("time_limit"));
        Self { time_limit: if is_open { time_limit } else { self.time_limit }, ..self.clone() }
    }

    /// The environment's own settings as JSON. What that cannot hold is `{"$float": text}` or `{"$date": text}`.
    pub fn config_json(&self) -> Value {
        fn convert(value: &toml::Value) -> Value {
            match value {
                toml::Value::Float(number) if !number.is_finite() => json!({ "$float": number.to_string() }),
                toml::Value::Datetime(date) => json!({ "$date": date.to_string() }),
                toml::Value::Array(items) => items.iter().map(convert).collect(),
                toml::Value::Table(table) => table.iter().map(|(key, value)| (key, convert(value))).collect(),
                plain => json!(plain),
            }
        }
        convert(&self.config.clone().into())
    }

    /// What to say if an episode of this length was cut off because it seemed endless.
    pub fn warn_of_endless(&self, steps: usize) -> Option<String> {
        let message = format!(
            "an episode had not ended after {ENDLESS} steps, and was cut off there. Set `env.time_limit` to the length that you want."
        );
        (steps == ENDLESS && self.time_limit.is_none() && self.source() != Ok(Source::BuiltIn))
            .then_some(message)
    }

    /// Checks what can be checked without Python.
    pub fn validate(&self) -> Result<()> {
        for (key, value, most) in [
            ("env.count", self.count, MAX_COPIES),
            ("env.workers", self.workers, self.count.unwrap_or(MAX_WORKERS).min(MAX_WORKERS)),
            ("env.time_limit", self.time_limit, i32::MAX as usize),
        ] {
            require(
                value.is_none_or(|value| (1..=most).contains(&value)),
                key,
                format!("must be from 1 to {most}."),
            )?;
        }
        let in_range = self.timeout.is_none_or(|seconds| (0.1..=1e6).contains(&seconds));
        require(in_range, "env.timeout", "must be from 0.1 to 1000000 seconds.")?;
        let source = self.source()?;
        for (key, given) in [("env.workers", self.workers.is_some()), ("env.timeout", self.timeout.is_some())]
        {
            require(!given || self.is_python(), key, "is only for a Python environment. Leave it out.")?;
        }
        require(
            self.timeout.is_none() || !self.is_local(),
            "env.timeout",
            "needs worker processes. Give `workers` too.",
        )?;
        if source == Source::BuiltIn { self.build().map(drop) } else { Ok(()) }
    }

    /// That of a built-in one, which also takes it as `own` among its settings.
    fn limit(&self, own: Option<usize>) -> Result<Option<usize>> {
        let (key, limit) = (
            if self.time_limit.is_some() { "env.time_limit" } else { "env.config.time_limit" },
            self.time_limit.or(own),
        );
        let in_range = limit.is_none_or(|limit| (1..=MAX_TIME_LIMIT).contains(&limit));
        require(in_range, key, format!("must be from 1 to {MAX_TIME_LIMIT}."))?;
        require(own.is_none() || own == limit, key, "differs from `env.config.time_limit`. Give only one.")?;
        Ok(limit)
    }

    fn simulate(&self, env: impl BuiltinEnv + 'static) -> Result<Box<dyn Environment>> {
        let BuiltinEnvConfig { time_limit } = from_table(self.config.clone(), "env.config")?;
        Ok(Box::new(Simulator::new(env, self.limit(time_limit)?)))
    }

    /// Opens a built-in one.
    pub fn build(&self) -> Result<Box<dyn Environment>> {
        let message = "names a Python environment, which only the command runs. Use `offbeat train`, or a built-in one.";
        require(!self.is_python(), "env.id", message)?;
        match self.id.to_lowercase().as_str() {
            "cartpole" | "cartpole-v1" => self.simulate(cartpole::CartPole::default()),
            "pendulum" | "pendulum-v1" => self.simulate(pendulum::Pendulum::default()),
            "process" => self.simulate(process::Process::default()),
            "inventory" => self.simulate(inventory::Inventory::default()),
            "offers" => self.simulate(offers::Offers::default()),
            "market" => {
                let mut config: MarketConfig = from_table(self.config.clone(), "env.config")?;
                config.time_limit = self.limit(config.time_limit)?;
                Ok(Box::new(Market::new(config)?))
            }
            id if id.contains(".py:") => Err(Error::Setting(
                "env.id".into(),
                format!("an environment in a Python file needs its prefix. Write python:{}", self.id),
            )),
            _ => Err(Error::Setting(
                "env.id".into(),
                format!(
                    "there is no environment {:?}. Use one of: {}; or gym:ID, or python:FILE.py:NAME.",
                    self.id,
                    BUILT_IN.join(", ")
                ),
            )),
        }
    }
}
