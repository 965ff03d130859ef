//! A model at each stage of its fit, with its loss on rows that it did not learn from.

use crate::model::{Forest, Model};

/// The stages that boosting begins with. Each later one adds a tree.
pub const CONSTANT: usize = 0;
pub const LINEAR: usize = 1;

#[derive(Default)]
pub struct Path {
    /// The first stages.
    pub(crate) models: Vec<Model>,
    pub(crate) forest: Option<Forest>,
    /// By stage, and then by validation sample.
    pub(crate) losses: Vec<Vec<f64>>,
    /// About how much the training loss falls for one parameter that fits only noise.
    pub noise: f64,
}

impl Path {
    pub fn stages(&self) -> usize {
        self.losses.len()
    }

    /// This and the loss stay as they are after the last stage.
    pub fn at(&self, stage: usize) -> Model {
        let last = self.models.len() - 1;
        let mut model = self.models[stage.min(last)].clone();
        if let Some(Forest { outputs, trees }) =
            self.forest.as_ref().filter(|own| stage > last && !own.trees.is_empty())
        {
            let trees = trees.iter().take(stage - last).cloned().collect();
            model.forests.push(Forest { outputs: outputs.clone(), trees });
        }
        model
    }

    pub fn loss(&self, stage: usize, sample: usize) -> f64 {
        self.losses[stage.min(self.stages() - 1)][sample]
    }
}
