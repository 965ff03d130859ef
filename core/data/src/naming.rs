//! What a table calls the things that other logs have fixed names and codes for.

use offbeat_policy::Labels;

use super::features::Features;
use crate::recipe::Recipe;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Naming {
    pub labels: Labels,
    /// How the table was read.
    pub recipe: Option<Recipe>,
    pub features: Features,
}

impl Naming {
    /// The log's own name for one of RLlib's fields.
    pub fn of<'a>(&'a self, field: &'a str) -> &'a str {
        let own = match (field, &self.labels.actions[..], &self.recipe) {
            ("actions", [only], _) => Some(&only.name),
            ("rewards", _, Some(recipe)) => Some(&recipe.reward),
            ("action_logp", _, Some(recipe)) => recipe.propensity.as_ref(),
            _ => None,
        };
        own.map_or(field, String::as_str)
    }
}
