//! The importance-sampling family, with weights kept as f64 logarithms.
//!
//! With w(i,t) the product of episode i's probability ratios up to step t, W(i) its last value,
//! S(t) = Σ w(i,t), and finished episodes keeping their last weight:
//!
//! | Estimator | Formula | Bias |
//! |---|---|---|
//! | `is` | Σ W G / n | none |
//! | `pdis` | Σ γᵗ w r / n | none |
//! | `wis` | Σ W G / Σ W | towards the log's return |
//! | `pdwis` | Σ γᵗ w r / S(t) | towards the log's return |
//! | `dr` | Σ γᵗ [w(t) (r - Q) + w(t-1) V] / n | none |
//! | `wdr` | as `dr`, with w(t) / S(t) for w(t) / n | towards Q's |
//! | `rllib_wis` | as `pdis`, with w over its mean among running episodes | towards the log's return |

/// One logged step.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub reward: f64,
    /// The policy's log-probability of the action minus the logger's. May be minus infinity.
    pub log_ratio: f64,
    /// The estimated value of the action taken, and of the observation under the policy.
    pub q: f64,
    pub v: f64,
}

/// The estimates of the policy's return. A weighted one is NaN when every weight is zero.
#[derive(Clone, Debug, Default)]
pub struct Returns {
    pub behaviour_value: f64,
    pub direct: f64,
    pub is: f64,
    pub pdis: f64,
    pub wis: f64,
    pub pdwis: f64,
    pub dr: f64,
    pub wdr: f64,
    pub rllib_wis: f64,
    /// The effective number of episodes.
    pub ess: f64,
    /// The mean of W, which is 1 in expectation.
    pub mean_weight: f64,
    pub log_weights: Vec<f64>,
}

fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if top.is_finite() { top + logs.map(|log| (log - top).exp()).sum::<f64>().ln() } else { top }
}

/// Episodes must not be empty.
pub fn estimate(episodes: &[&[Step]], gamma: f64) -> Returns {
    let count = episodes.len() as f64;
    let mut found = Returns { log_weights: vec![0.0; episodes.len()], ..Returns::default() };
    let (mut running, mut returns): (Vec<_>, _) = ((0..episodes.len()).collect(), vec![0.0; episodes.len()]);
    // The logarithms of the finished episodes' summed weights, and of S(t-1).
    let (mut finished, mut previous_total) = (f64::NEG_INFINITY, count.ln());
    let (mut t, mut discount) = (0, 1.0);
    while !running.is_empty() {
        let among_running =
            log_sum_exp(running.iter().map(|&i| found.log_weights[i] + episodes[i][t].log_ratio));
        let total = log_sum_exp([among_running, finished].into_iter());
        for &i in &running {
            let Step { reward, log_ratio, q, v } = episodes[i][t];
            let before = found.log_weights[i];
            let now = before + log_ratio;
            let (weight, share) = (now.exp(), (now - total).exp());
            returns[i] += discount * reward;
            found.pdis += discount * weight * reward / count;
            found.pdwis += discount * share * reward;
            found.dr += discount * (weight * (reward - q) + before.exp() * v) / count;
            found.wdr += discount * (share * (reward - q) + (before - previous_total).exp() * v);
            found.rllib_wis += discount * (now - among_running).exp() * running.len() as f64 * reward / count;
            found.log_weights[i] = now;
        }
        (t, discount, previous_total) = (t + 1, discount * gamma, total);
        let ending = running.iter().filter(|&&i| episodes[i].len() == t).map(|&i| found.log_weights[i]);
        finished = log_sum_exp(ending.chain([finished]));
        running.retain(|&i| episodes[i].len() > t);
    }
    for ((episode, log_weight), total) in episodes.iter().zip(&found.log_weights).zip(returns) {
        found.behaviour_value += total / count;
        found.direct += episode[0].v / count;
        found.is += log_weight.exp() * total / count;
        found.wis += (log_weight - finished).exp() * total;
    }
    found.mean_weight = finished.exp() / count;
    if finished.is_finite() {
        found.ess = (2.0 * finished - log_sum_exp(found.log_weights.iter().map(|log| 2.0 * log))).exp();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(reward: f64, ratio: f64, q: f64, v: f64) -> Step {
        Step { reward, log_ratio: ratio.ln(), q, v }
    }

    #[test]
    fn the_family_matches_a_hand_calculation() {
        // Weights 2 then 1 in the first episode, and 3 in the second. S is 5, then 4.
        let found = estimate(
            &[&[step(1.0, 2.0, 4.0, 3.0), step(6.0, 0.5, 2.0, 1.0)], &[step(2.0, 3.0, 1.0, 5.0)]],
            1.0,
        );
        let pairs = [
            (found.is, 6.5),
            (found.pdis, 7.0),
            (found.wis, 3.25),
            (found.pdwis, 3.1),
            (found.dr, 5.5),
            (found.wdr, 4.8),
            (found.rllib_wis, 4.6),
            (found.ess, 1.6),
        ];
        assert!(pairs.iter().all(|(found, expected)| (found - expected).abs() < 1e-12), "{pairs:?}");
    }

    #[test]
    fn weighted_forms_survive_weights_beyond_f64() {
        for ratio in [1e3, 1e-3] {
            let episode = [step(1.0, ratio, 0.0, 0.0); 400];
            let found = estimate(&[&episode, &episode], 1.0);
            assert!(
                (found.wis - 400.0).abs() < 1e-6
                    && (found.pdwis - 400.0).abs() < 1e-6
                    && (found.ess - 2.0).abs() < 1e-6
            );
        }
    }

    #[test]
    fn no_weight_at_all_is_no_evidence() {
        assert_eq!(estimate(&[&[step(1.0, 0.0, 0.0, 0.0)]], 1.0).ess, 0.0);
    }
}
