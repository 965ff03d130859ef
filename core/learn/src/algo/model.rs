//! The `[model]` table of a job.

use offbeat_policy::error::{Result, require};
use offbeat_policy::kernel::initial::{Initialiser, params_by};
use offbeat_policy::kernel::{Activation, Mlp};
use offbeat_policy::random::Random;
use serde::{Deserialize, Serialize};

use super::Experience;
use crate::nn::{Device, Learner};

const MAX_LAYERS: usize = 16;
const MAX_WIDTH: usize = 4096;
/// The most hidden values that one batch may make, which is 1 GiB of them.
const MAX_ACTIVATIONS: usize = 1 << 28;

/// How much one update does.
pub struct UpdateSize {
    pub batch: usize,
    /// The networks of the model's size that it trains, from 1.
    pub networks: usize,
    /// For each step of the batch, about how many rows go forward and back through one of them. One that only goes
    /// forward counts a third, so IQL's four networks and three such rows make 5.
    pub passes: usize,
}

/// Every network of a run has these layers, with weights of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// The widths of the encoder's layers; empty for a linear model. Wider fits more and is slower.
    pub hidden: Vec<usize>,
    /// The widths of the layers between the encoder and the outputs.
    pub head: Vec<usize>,
    pub activation: Activation,
    #[serde(skip_serializing_if = "offbeat_policy::settings::is_default")]
    pub init: InitConfig,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InitConfig {
    hidden: Initialiser,
    head: Initialiser,
    output: Initialiser,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self {
            hidden: vec![64, 64],
            head: Vec::new(),
            activation: Activation::Relu,
            init: InitConfig::default(),
        }
    }
}

impl ModelConfig {
    pub fn validate(&self) -> Result<()> {
        let message = format!("give at most {MAX_LAYERS} layers in all, each from 1 to {MAX_WIDTH} wide.");
        for (key, widths) in [("model.hidden", self.hidden.clone()), ("model.head", self.widths())] {
            let fits =
                widths.len() <= MAX_LAYERS && widths.iter().all(|width| (1..=MAX_WIDTH).contains(width));
            require(fits, key, &message)?;
        }
        let InitConfig { hidden, head, output } = self.init;
        for (part, initialiser, layers) in
            [("hidden", hidden, self.hidden.len()), ("head", head, self.head.len()), ("output", output, 1)]
        {
            let in_range = initialiser.gain.is_none_or(|gain| gain > 0.0 && gain <= 100.0);
            require(in_range, &format!("model.init.{part}.gain"), "must be above 0 and at most 100.")?;
            let message =
                format!("is given, but `model.{part}` has no layers. Give some, or leave this out.");
            require(
                layers > 0 || initialiser == Initialiser::default(),
                &format!("model.init.{part}"),
                message,
            )?;
        }
        Ok(())
    }

    /// Those of all hidden layers.
    pub fn widths(&self) -> Vec<usize> {
        [&self.hidden[..], &self.head].concat()
    }

    /// Refuses a batch of which each row makes `passes` through one network, if it would not fit.
    pub fn check_batch(&self, batch: usize, passes: usize) -> Result<()> {
        let most = MAX_ACTIVATIONS / self.widths().iter().sum::<usize>().max(1) / passes;
        let message = format!("needs too much memory with this `model.hidden`. Give at most {most}.");
        require(batch <= most, "params.batch_size", message)
    }

    /// A network's shape and its first parameters.
    pub fn network(&self, inputs: usize, outputs: usize, random: &mut Random) -> (Mlp, Vec<f32>) {
        let mut mlp = Mlp::new(inputs, &self.widths(), outputs);
        mlp.activation = self.activation;
        let initialiser = |layer: usize| match layer.checked_sub(self.hidden.len()) {
            None => self.init.hidden,
            Some(later) if later < self.head.len() => self.init.head,
            Some(_) => self.init.output,
        };
        let params = params_by(&mlp, initialiser, random);
        (mlp, params)
    }

    pub(super) fn sized(
        &self,
        [inputs, outputs]: [usize; 2],
        lr: f64,
        random: &mut Random,
        device: &Device,
    ) -> Learner {
        let (mlp, params) = self.network(inputs, outputs, random);
        Learner::new(mlp, params, lr as f32, device)
    }

    /// A network that takes a log's observations.
    pub(super) fn learner(
        &self,
        outputs: usize,
        lr: f64,
        experience: &Experience,
        random: &mut Random,
    ) -> Learner {
        self.sized([experience.interface.obs_names.len(), outputs], lr, random, &experience.device)
    }
}
