//! The algorithms and settings that `auto` tries.

use offbeat_learn::algo::AlgoConfig;
use offbeat_learn::algo::AlgoName::{self, Auto, Bc, Cql, Iql, Marwil, Network, Td3bc};
use offbeat_policy::error::{Error, Result};
use offbeat_policy::space::Head;
use offbeat_policy::stats::Interval;
use serde::Serialize;
use toml::{Table, toml};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Candidate {
    pub algo: AlgoName,
    /// Where it departs from the algorithm's defaults.
    pub params: Table,
}

/// Lower bounds within this share of the best one's half-width are tied. The models cannot tell such policies
/// apart, and a bolder one can fail where they are slightly wrong.
const TIE: f64 = 0.05;

/// The safest comes first. Batches are smaller than the algorithms' own, so that all fit in about the
/// time of a few. Without a search, CQL or IQL comes in two strengths, since a cautious one may merely copy the log.
fn usual(head: Head) -> Vec<(AlgoName, Table)> {
    let (light, cql) = (toml! { batch_size = 128 }, |alpha: f64| match head.amounts {
        0 => toml! { alpha = alpha batch_size = 128 },
        _ => toml! { alpha = alpha batch_size = 64 samples = 1 },
    });
    let bolder = match head {
        Head { amounts: 0, .. } => vec![(Cql, cql(4.0)), (Cql, cql(0.5))],
        Head { choices: 0, .. } => vec![(Td3bc, light.clone()), (Cql, cql(0.25)), (Network, light.clone())],
        _ => vec![(Iql, toml! { beta = 3.0 batch_size = 128 })],
    };
    [vec![(Iql, light.clone())], bolder, vec![(Marwil, light.clone()), (Bc, light)]].concat()
}

impl Candidate {
    /// With `auto`, each of the `given` settings goes to every candidate that has that key.
    pub(super) fn all(algo: AlgoName, given: &Table, head: Head) -> Result<Vec<Self>> {
        if algo != Auto {
            return Ok(vec![Self { algo, params: given.clone() }]);
        }
        let mut all = Vec::new();
        for (algo, mut params) in usual(head) {
            params.extend(given.clone().into_iter().filter(|(key, _)| algo.takes(key)));
            let candidate = Self { algo, params };
            if !all.contains(&candidate) {
                all.push(candidate);
            }
        }
        let is_taken = |key: &String| {
            all.iter().map(|one| &one.algo).chain(AlgoName::SINGLE).any(|algo| algo.takes(key))
        };
        let Some(key) = given.keys().find(|key| !is_taken(key)) else {
            return Ok(all);
        };
        if Td3bc.takes(key) {
            let message = "belongs to td3bc, which needs continuous actions. Leave it out.";
            return Err(Error::Setting(format!("params.{key}"), message.into()));
        }
        AlgoConfig::new(Iql, Table::from_iter([(key.clone(), 1.into())])).map(|_| all)
    }

    /// Such as `cql, alpha 0.25`.
    pub fn name(&self) -> String {
        let strength =
            ["alpha", "beta"].into_iter().find_map(|key| Some(format!(", {key} {}", self.params.get(key)?)));
        format!("{}{}", self.algo.as_str(), strength.unwrap_or_default().trim_end_matches(".0"))
    }
}

/// How a candidate did on validation episodes.
#[derive(Clone, Debug, Serialize)]
pub struct CandidateScore {
    pub name: String,
    #[serde(flatten)]
    pub candidate: Candidate,
    pub gain: Option<Interval>,
    /// Why there is no gain, if there is none.
    pub note: Option<String>,
    pub chosen: bool,
}

impl CandidateScore {
    /// Whether these are the candidates for single decisions.
    pub fn are_of_decisions(all: &[Self]) -> bool {
        all.iter().any(|one| one.candidate.algo == AlgoName::Constant)
    }

    /// Why this one was chosen among `all`.
    pub fn why(&self, all: &[Self]) -> String {
        let name = &self.name;
        match self.gain {
            _ if Self::are_of_decisions(all) && self.candidate.algo == Bc => {
                format!("Chosen: {name}, since nothing that the log can judge does better.")
            }
            _ if Self::are_of_decisions(all) => {
                format!("Chosen: {name}, the simplest of those that best predict what each action changes.")
            }
            Some(gain) if gain.low > 0.0 => {
                format!(
                    "Chosen: {name}, the safest of those with the highest lower bound on validation episodes."
                )
            }
            Some(_) => format!(
                "No candidate clearly beat the log on validation episodes. Chosen: {name}, the safest of those with the highest lower bound."
            ),
            None => format!(
                "The validation episodes could judge no candidate. Chosen: {name}, which is the safest."
            ),
        }
    }
}

/// The place of the gain with the highest lower bound. Of those that all but tie with it, the first is the safest.
pub fn best(gains: impl Iterator<Item = Option<Interval>>) -> Option<usize> {
    let gains: Vec<_> = gains.collect();
    let top = gains.iter().flatten().reduce(|top, next| if next.low > top.low { next } else { top })?;
    gains.iter().position(|gain| gain.is_some_and(|gain| gain.low >= top.low - TIE * top.half_width()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_surest_gain_wins_and_not_the_greatest() {
        let gain = |value: f64, low: f64| Some(Interval { value, low, high: 2.0 * value - low });
        assert_eq!(best([None, gain(9.0, -1.0), gain(3.0, 2.0), gain(2.5, 2.0)].into_iter()), Some(2));
        assert_eq!(best([gain(46.0, -20.0), gain(46.0, -18.0)].into_iter()), Some(0));
        assert_eq!(best([gain(46.0, -22.0), gain(46.0, -18.0)].into_iter()), Some(1));
        assert_eq!(best([None, None].into_iter()), None);
    }

    #[test]
    fn a_setting_goes_to_the_candidates_that_have_it() {
        let all = |params| Candidate::all(Auto, &params, Head::categorical(2));
        let names: Vec<_> =
            all(toml! { alpha = 2 beta = 0.5 }).unwrap().iter().map(Candidate::name).collect();
        assert_eq!(names, ["iql, beta 0.5", "cql, alpha 2", "marwil, beta 0.5", "bc"]);
        assert!(all(toml! { actor_penalty = 1 }).unwrap_err().to_string().contains("td3bc"));
        assert!(all(toml! { gama = 1 }).unwrap_err().to_string().contains("Did you mean `gamma`"));
    }
}
