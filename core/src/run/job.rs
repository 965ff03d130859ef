//! The one value that describes a run.

use offbeat_data::DataConfig;
use offbeat_evaluate::EvaluationConfig;
use offbeat_learn::algo::{AlgoConfig, AlgoName, ModelConfig, OnlineConfig};
use offbeat_learn::env::{EnvConfig, Source};
use offbeat_learn::nn::Head;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::settings::{difference, to_table};
use offbeat_policy::wording::{DEVICE, EVALUATE};
use serde::{Deserialize, Serialize};

use super::agents::AgentsConfig;
use super::candidates::Candidate;
use super::device::DeviceChoice;

/// The version of the job format that this build writes, and the newest that it reads.
pub(super) const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    pub version: u64,
    pub algo: AlgoName,
    /// Gradient updates of each policy that is trained, or online the steps in the environment, from 1.
    pub steps: u64,
    /// Decides all randomness: the split, the first weights, the batches and the evaluation.
    pub seed: u64,
    pub device: DeviceChoice,
    /// Online: a run folder or a policy file to go on from.
    pub start_from: Option<String>,
    /// Online: `FILE.py:CLASS`.
    pub hooks: Option<String>,
    /// Online: the steps between two lines of metrics.
    pub report_every: Option<u64>,
    pub data: DataConfig,
    pub env: Option<EnvConfig>,
    #[serde(skip_serializing_if = "offbeat_policy::settings::is_default")]
    pub agents: AgentsConfig,
    pub model: ModelConfig,
    /// The algorithm's own settings.
    pub params: toml::Table,
    pub evaluation: EvaluationConfig,
    /// For a study: the range of each key that it varies, and its own settings. `tune` reads both.
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    pub search: toml::Table,
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    pub tune: toml::Table,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            version: VERSION,
            algo: AlgoName::default(),
            steps: 10_000,
            seed: 0,
            device: DeviceChoice::default(),
            start_from: None,
            hooks: None,
            report_every: None,
            data: DataConfig::default(),
            env: None,
            agents: AgentsConfig::default(),
            model: ModelConfig::default(),
            params: toml::Table::new(),
            evaluation: EvaluationConfig::default(),
            search: toml::Table::new(),
            tune: toml::Table::new(),
        }
    }
}

impl Job {
    /// Checks everything that can be checked without the data.
    pub fn validate(&self) -> Result<()> {
        require(self.steps > 0, "steps", "must be at least 1.")?;
        self.device.validate()?;
        self.data.validate()?;
        self.model.validate()?;
        self.env.as_ref().map(EnvConfig::validate).transpose()?;
        if self.algo.is_online() { self.validate_online() } else { self.validate_offline() }
    }

    /// The keys that say how a gain is given, each with whether it is set.
    fn verdict_keys(&self) -> [(&'static str, bool); 3] {
        [
            ("data.by", self.data.by.is_some()),
            ("data.unit", self.data.unit.is_some()),
            ("data.per", self.data.per.is_some()),
        ]
    }

    fn validate_offline(&self) -> Result<()> {
        let online = [
            ("start_from", self.start_from.is_some()),
            ("hooks", self.hooks.is_some()),
            ("report_every", self.report_every.is_some()),
            ("agents", self.agents != AgentsConfig::default()),
        ];
        for (key, given) in online.into_iter().chain(self.evaluation.online_keys()) {
            require(
                !given,
                key,
                "is only for online training. Leave it out, or use sac or dqn, or ppo without a log.",
            )?;
        }
        // Continuous actions have the most candidates.
        let candidates = if AlgoName::SINGLE.contains(&self.algo) {
            Vec::new()
        } else {
            self.candidates(Head::gaussian(1))?
        };
        for Candidate { algo, params } in candidates {
            AlgoConfig::new(algo, params)?.check_memory(&self.model, true)?;
        }
        self.learners()
            .into_iter()
            .try_for_each(|algo| algo.single_params(self.params_of(algo)).map(drop))?;
        self.evaluation.validate()?;
        for (key, is_set) in self.verdict_keys() {
            require(
                !is_set || self.evaluation.enabled,
                key,
                "is for the verdict, but evaluation is turned off. Leave one of the two out.",
            )?;
        }
        let message = format!("needs a GPU by name. Give {} or cuda, or leave this out.", DEVICE.to("wgpu"));
        require(!self.evaluation.on_gpu || self.device.api().is_some(), "evaluation.on_gpu", message)?;
        let message = "is given, but evaluation is turned off. Leave one of the two out.";
        require(self.evaluation.enabled || self.data.eval.is_empty(), "data.eval", message)
    }

    fn validate_online(&self) -> Result<()> {
        if self.env.is_none() {
            return Err(self.algo.needs_simulator());
        }
        OnlineConfig::new(self.algo, self.params.clone())?.check_memory(&self.model)?;
        self.agents.validate(self.algo.is_on_policy())?;
        self.evaluation.validate_online()?;
        self.hook_class()?;
        require(self.report_every != Some(0), "report_every", "must be at least 1.")?;
        let has_log = !self.data.train.is_empty();
        for (key, is_set) in [
            ("data.limit", !self.data.limit.is_empty()),
            ("data.max_move", !self.data.max_move.is_empty()),
            ("data.hold", self.data.hold.is_some()),
            ("data.budget", self.data.budget.is_some()),
        ]
        .into_iter()
        .chain(self.verdict_keys())
        {
            require(!is_set, key, "is only for learning from a log alone. Leave it out, or use auto.")?;
        }
        let message = format!(
            "online training gives no verdict from a log. Leave it out, and use {EVALUATE} afterwards."
        );
        require(self.data.eval.is_empty(), "data.eval", message)?;
        let message = format!(
            "{} learns only from its own steps. Leave the log out, or use sac or dqn.",
            self.algo.as_str()
        );
        require(!has_log || !self.algo.is_on_policy(), "data.train", message)?;
        let message = "says how to read a log, but none is given. Leave these settings out.";
        let mut reading = self.data.clone();
        reading.history = None;
        require(has_log || reading == DataConfig::default(), "data", message)
    }

    /// What it trains on actions of this kind.
    pub(crate) fn candidates(&self, head: Head) -> Result<Vec<Candidate>> {
        Candidate::all(self.algo, &self.params, head)
    }

    /// The job that trains one of those alone.
    pub fn of_candidate(&self, candidate: &Candidate) -> Self {
        Self { algo: candidate.algo, params: candidate.params.clone(), ..self.clone() }
    }

    pub fn is_study(&self) -> bool {
        !self.search.is_empty() || !self.tune.is_empty()
    }

    /// Refuses to go on with `other` after this one. Only a run's length, where its files are and how it is run
    /// may change.
    pub fn require_same(&self, other: &Self) -> Result<()> {
        let [own, other] = [self, other].map(|job| {
            let mut job = Self {
                steps: if job.is_study() { job.steps } else { 0 },
                device: DeviceChoice::Auto,
                ..job.clone()
            };
            job.move_files(|_, _| "file.py".into());
            job.tune.remove("trials");
            job.evaluation.on_gpu = false;
            (job.data.train, job.data.eval) = (Vec::new(), Vec::new());
            job.env.iter_mut().for_each(|env| (env.workers, env.timeout) = (None, None));
            to_table(&job)
        });
        let message =
            "differs from when the run began. Put it back as it was, or start a new run in another folder.";
        difference(&own?, &other?).map_or(Ok(()), |key| Err(Error::Setting(key, message.into())))
    }

    /// The file and the class that `hooks` names, unless they are objects in memory.
    pub fn hook_class(&self) -> Result<Option<(&str, &str)>> {
        let Some(hooks) = self.hooks.as_ref().filter(|own| !own.starts_with(offbeat_learn::env::IN_MEMORY))
        else {
            return Ok(None);
        };
        let parts = hooks.rsplit_once(':').filter(|(file, class)| file.ends_with(".py") && !class.is_empty());
        require(parts.is_some(), "hooks", format!("{hooks:?} is not complete. Write FILE.py:CLASS."))?;
        Ok(parts)
    }

    /// Rewrites each path of a single file or folder, which it gets with its key.
    pub fn move_files(&mut self, moved: impl Fn(&str, &str) -> String) {
        self.start_from = self.start_from.as_deref().map(|path| moved("start_from", path));
        if let Ok(Some((file, class))) = self.hook_class() {
            self.hooks = Some(format!("{}:{class}", moved("hooks", file)));
        }
        if let Some(env) = &mut self.env
            && let Ok(Source::Python { file, name }) = env.source()
        {
            env.id = format!("python:{}:{name}", moved("env.id", file));
        }
    }

    pub fn to_toml(&self) -> Result<String> {
        let mut table = to_table(self)?;
        if self.algo.is_online() {
            table.retain(|key, _| key != "data" || self.data != DataConfig::default());
            table.get_mut("evaluation").and_then(|own| own.as_table_mut()?.remove("models"));
        }
        toml::to_string(&table).map_err(|cause| Error::Failed(format!("the job cannot be written: {cause}")))
    }
}
