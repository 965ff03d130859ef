//! Every algorithm by its name, and its settings.

use offbeat_policy::TrainedPolicy;
use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::random::Random;
use offbeat_policy::settings::{from_table, keys, to_table};
use offbeat_policy::wording::{ENV, INDEPENDENT_ROWS};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::online::{AgentState, OnlineAlgorithm, OnlineSettings, WithReplay};
use super::{Algorithm, Experience, ModelConfig, OfflineConfig, UpdateSize};

// These are enums and not trait objects so that the page, which only checks settings, links no algorithm's code.
macro_rules! algorithms {
    (offline: $($name:literal => $Off:ident($Config:ty),)*
     single: $($single:literal, $label:literal => $One:ident($Params:ty),)*
     online: $($online:literal => $On:ident($Settings:ty),)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub enum AlgoName {
            /// Trains several of the others, and chooses one.
            #[default]
            #[serde(rename = "auto")]
            Auto,
            $(#[serde(rename = $name)] $Off,)*
            $(#[serde(rename = $single)] $One,)*
            $(#[serde(rename = $online)] $On,)*
        }

        /// The names of those that learn from a log, each with what the page calls it.
        pub const OFFLINE_LABELS: &[(&str, &str)] = &[$(($name, <$Config>::LABEL),)* $(($single, $label),)*];

        impl AlgoName {
            pub fn as_str(self) -> &'static str {
                match self {
                    Self::Auto => "auto",
                    $(Self::$Off => $name,)*
                    $(Self::$One => $single,)*
                    $(Self::$On => $online,)*
                }
            }

            /// Those that learn only from single decisions, the simplest first.
            pub const SINGLE: &[Self] = &[$(Self::$One,)*];

            /// Checks the `[params]` of one of those, and gives them with every default filled in.
            pub fn single_params(self, params: Table) -> Result<Table> {
                match self {
                    $(Self::$One => {
                        let config = from_table::<$Params>(params, "params")?;
                        config.validate().and_then(|()| to_table(&config))
                    })*
                    _ => Ok(params),
                }
            }

            /// The steps in an environment unless a job says, if it learns in one and not from a log.
            pub fn online_steps(self) -> Option<u64> {
                match self {
                    $(Self::$On => Some(<$Settings>::STEPS),)*
                    _ => None,
                }
            }

            /// Whether it learns only from the steps of its present policy.
            pub fn is_on_policy(self) -> bool {
                $(self == Self::$On && <$Settings>::IS_ON_POLICY)||*
            }

            /// The defaults of its `[params]` that do not depend on the log.
            pub fn default_params(self) -> Result<Table> {
                match self {
                    Self::Auto => Ok(Table::new()),
                    $(Self::$Off => to_table(&<$Config>::default()),)*
                    $(Self::$One => to_table(&<$Params>::default()),)*
                    $(Self::$On => <$Settings>::from_table(Table::new())?.to_table(),)*
                }
            }

            /// Those of its `[params]`.
            fn keys(self) -> Vec<String> {
                match self {
                    Self::Auto => Vec::new(),
                    $(Self::$Off => keys::<$Config>(),)*
                    $(Self::$One => keys::<$Params>(),)*
                    $(Self::$On => <$Settings>::keys(),)*
                }
            }
        }

        /// The checked `[params]` of an algorithm that learns from a log.
        pub enum AlgoConfig {
            $($Off($Config),)*
        }

        impl AlgoConfig {
            pub fn new(algo: AlgoName, params: Table) -> Result<Self> {
                match algo {
                    $(AlgoName::$Off => from_table::<$Config>(params, "params")?.validated().map(Self::$Off),)*
                    _ if algo.is_searched() => algo.single_params(params).and_then(|params| Self::new(AlgoName::Bc, params)),
                    $(AlgoName::$One)|* => Err(algo.needs_single_decisions()),
                    _ => Err(algo.needs_simulator()),
                }
            }

            pub fn update_size(&self, discrete: bool) -> UpdateSize {
                match self {
                    $(Self::$Off(config) => config.update_size(discrete),)*
                }
            }

            /// Starts the algorithm, and gives its `[params]` with every default filled in.
            pub fn start(
                mut self,
                model: &ModelConfig,
                experience: &Experience,
                random: &mut Random,
            ) -> Result<(Box<dyn Algorithm>, Table)> {
                self.check_memory(model, experience.head.amounts == 0)?;
                match &mut self {
                    $(Self::$Off(config) => Ok((config.start(model, experience, random)?, to_table(config)?)),)*
                }
            }
        }

        /// The checked `[params]` of an algorithm that learns in an environment.
        #[derive(Clone, Debug, PartialEq)]
        pub enum OnlineConfig {
            $($On($Settings),)*
        }

        impl OnlineConfig {
            pub fn new(algo: AlgoName, params: Table) -> Result<Self> {
                match algo {
                    $(AlgoName::$On => <$Settings>::from_table(params).map(Self::$On),)*
                    _ => Err(Error::Setting("algo".into(), "learns from a log, and not in a simulator.".into())),
                }
            }

            fn algo(&self) -> AlgoName {
                match self {
                    $(Self::$On(_) => AlgoName::$On,)*
                }
            }

            /// With every default filled in.
            pub fn to_table(&self) -> Result<Table> {
                match self {
                    $(Self::$On(settings) => settings.to_table(),)*
                }
            }

            /// The steps that are gathered before the first update, and their key.
            pub fn first_update(&self) -> (u64, &'static str) {
                match self {
                    $(Self::$On(settings) => settings.first_update(),)*
                }
            }

            pub fn update_size(&self) -> UpdateSize {
                match self {
                    $(Self::$On(settings) => settings.update_size(),)*
                }
            }

            /// `initial` is the policy that `state` began as, if it is not a new one.
            pub fn start(
                &self,
                model: &ModelConfig,
                state: &mut AgentState,
                initial: Option<TrainedPolicy>,
            ) -> Result<Box<dyn OnlineAlgorithm>> {
                match self.clone() {
                    $(Self::$On(settings) => settings.start(model, state, initial),)*
                }
            }
        }
    };
}

algorithms! {
    offline:
        "iql" => Iql(super::iql::IqlConfig),
        "marwil" => Marwil(super::marwil::MarwilConfig),
        "td3bc" => Td3bc(super::td3bc::Td3bcConfig),
        "rebrac" => Rebrac(super::rebrac::RebracConfig),
        "cql" => Cql(super::cql::CqlConfig),
        "bc" => Bc(super::bc::BcConfig),
    single:
        "constant", "The best single action (single decisions)" => Constant(super::single::NoParams),
        "tree", "One tree (single decisions)" => Tree(super::single::TreeConfig),
        "linear", "A linear rule or controller" => Linear(super::single::NoParams),
        "boost", "Boosted trees (single decisions)" => Boost(super::single::BoostConfig),
        "network", "A network, by its effects or by search" => Network(super::single::NetworkConfig),
    online:
        "sac" => Sac(WithReplay<super::online::sac::SacConfig>),
        "ppo" => Ppo(super::online::ppo::PpoConfig),
        "dqn" => Dqn(WithReplay<super::online::dqn::DqnConfig>),
}

impl AlgoName {
    pub fn is_online(self) -> bool {
        self.online_steps().is_some()
    }

    /// Whether on episodes it copies the log, and then searches for a better policy in models of the process.
    pub fn is_searched(self) -> bool {
        matches!(self, Self::Linear | Self::Network)
    }

    /// Whether its `[params]` have this key.
    pub fn takes(self, key: &str) -> bool {
        self.keys().iter().any(|own| own == key)
    }

    fn needs_single_decisions(self) -> Error {
        let remedy = format!("If each row stands alone, give {INDEPENDENT_ROWS}. Otherwise use auto.");
        Error::Setting(
            "algo".into(),
            format!("{} learns from single decisions, and this log has episodes. {remedy}", self.as_str()),
        )
    }

    /// The refusal of an online algorithm without an environment.
    pub fn needs_simulator(self) -> Error {
        let names: Vec<_> = OFFLINE_LABELS.iter().map(|(name, _)| *name).collect();
        let remedy =
            format!("Name one with {ENV}, or learn from a log with one of: auto, {}.", names.join(", "));
        Error::Setting("algo".into(), format!("{} learns in a simulator. {remedy}", self.as_str()))
    }
}

impl AlgoConfig {
    /// Until the log is read, its actions count as `discrete`, which never needs more.
    pub fn check_memory(&self, model: &ModelConfig, discrete: bool) -> Result<()> {
        let UpdateSize { batch, networks, passes } = self.update_size(discrete);
        model.check_batch(batch, passes / networks)
    }
}

impl OnlineConfig {
    pub fn check_memory(&self, model: &ModelConfig) -> Result<()> {
        model.check_batch(self.update_size().batch, if self.algo().is_on_policy() { 2 } else { 4 })
    }

    pub fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        let mut params = self.to_table()?;
        checkpoint.value("params", &mut params)?;
        Self::new(self.algo(), params).map(|stored| *self = stored)
    }

    /// The same with one setting changed in the middle of a run.
    pub fn with(&self, key: &str, value: f64) -> Result<Self> {
        const FIXED: [&str; 9] = [
            "gamma",
            "n_step",
            "buffer_size",
            "prioritized",
            "priority_alpha",
            "warmup_steps",
            "pretrain_updates",
            "scale_rewards",
            "initial_temperature",
        ];

        require(
            !FIXED.contains(&key),
            &format!("params.{key}"),
            "cannot change during a run. Give it in the job.",
        )?;
        let mut params = self.to_table()?;
        // The parts' own rates follow a new one for all in proportion, so one of 0 stays 0.
        let old = params.get("lr").and_then(Value::as_float).unwrap_or(value);
        for (_, rate) in params.iter_mut().filter(|(other, _)| key == "lr" && other.ends_with("_lr")) {
            *rate = (rate.as_float().unwrap_or(old) / old * value).into();
        }
        params
            .insert(key.to_owned(), if value.fract() == 0.0 { (value as i64).into() } else { value.into() });
        Self::new(self.algo(), params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_rate_scales_those_of_the_parts() {
        let config = |params: &str| OnlineConfig::new(AlgoName::Sac, params.parse().unwrap()).unwrap();
        let changed = config("lr = 0.5\nactor_lr = 0.25\ntemperature_lr = 0").with("lr", 0.25).unwrap();
        assert_eq!(changed, config("lr = 0.25\nactor_lr = 0.125\ntemperature_lr = 0"));
    }
}
