//! Standard test functions for a search. Each takes shares from 0 to 1, and has its least value at 0.

use std::f64::consts::{E, PI, TAU};

use offbeat_core::run::JobText;
use offbeat_core::tune::{Score, Status, Study};

/// Each with its number of inputs.
pub const FUNCTIONS: [(&str, usize); 8] = [
    ("branin", 2),
    ("hartmann", 6),
    ("sphere", 4),
    ("rosenbrock", 4),
    ("ackley", 5),
    ("levy", 5),
    ("styblinski", 3),
    ("mixed", 4),
];
/// The last two inputs of `mixed` are choices among so many.
pub const CHOICES: usize = 5;

const HARTMANN: [(f64, [f64; 6], [f64; 6]); 4] = [
    (1.0, [10.0, 3.0, 17.0, 3.5, 1.7, 8.0], [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886]),
    (1.2, [0.05, 10.0, 17.0, 0.1, 8.0, 14.0], [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991]),
    (3.0, [3.0, 3.5, 1.7, 10.0, 17.0, 8.0], [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650]),
    (3.2, [17.0, 8.0, 0.05, 10.0, 0.1, 14.0], [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381]),
];

/// The ranges of those with their least value at the origin are shifted, so that the middle is no answer.
pub fn value(function: &str, shares: &[f64]) -> f64 {
    let within =
        |low: f64, high: f64| shares.iter().map(|share| low + share * (high - low)).collect::<Vec<_>>();
    let sum = |all: &[f64], term: &dyn Fn(f64) -> f64| all.iter().copied().map(term).sum::<f64>();
    match function {
        "branin" => {
            let (x, y) = (within(-5.0, 10.0)[0], 15.0 * shares[1]);
            (y - 5.1 * (x / TAU).powi(2) + 5.0 * x / PI - 6.0).powi(2)
                + 10.0 * (1.0 - 0.125 / PI) * x.cos()
                + 9.602_113
        }
        "hartmann" => {
            let well = |(depth, steep, centre): (f64, [f64; 6], [f64; 6])| {
                depth * (-(0..6).map(|at| steep[at] * (shares[at] - centre[at]).powi(2)).sum::<f64>()).exp()
            };
            3.32237 - HARTMANN.map(well).iter().sum::<f64>()
        }
        "sphere" => sum(&within(-3.0, 7.0), &|x| x * x),
        "rosenbrock" => within(-2.0, 2.0)
            .windows(2)
            .map(|x| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2))
            .sum(),
        "ackley" => {
            let (x, count) = (within(-15.0, 30.0), shares.len() as f64);
            20.0 + E
                - 20.0 * (-0.2 * (sum(&x, &|x| x * x) / count).sqrt()).exp()
                - (sum(&x, &|x| (TAU * x).cos()) / count).exp()
        }
        "levy" => {
            let (w, wave) = (within(-1.75, 3.25), |angle: f64| angle.sin().powi(2));
            let (last, rest) = (w[w.len() - 1], &w[..w.len() - 1]);
            wave(PI * w[0])
                + sum(rest, &|w| (w - 1.0).powi(2) * (1.0 + 10.0 * wave(PI * w + 1.0)))
                + (last - 1.0).powi(2) * (1.0 + wave(TAU * last))
        }
        "styblinski" => sum(&within(-5.0, 5.0), &|x| (x.powi(4) - 16.0 * x * x + 5.0 * x) / 2.0 + 39.166_17),
        _ => {
            let penalty = |share: f64| [3.0, 1.0, 4.0, 0.0, 2.0][(share * CHOICES as f64) as usize];
            value("branin", &shares[..2]) + penalty(shares[2]) + 2.0 * penalty(shares[3])
        }
    }
}

pub fn study(job: &str) -> Study {
    Study::new(&JobText::from_file("job", job.as_bytes()).unwrap().unchecked_job().unwrap()).unwrap()
}

/// The least value that a study finds. The inputs are the settings of an environment that is never opened.
pub fn minimise(function: &str, sampler: &str, trials: usize, seed: u64) -> f64 {
    let (_, inputs) = FUNCTIONS.into_iter().find(|(name, _)| *name == function).unwrap();
    let choices: Vec<_> = (0..CHOICES).map(|at| (at as f64 + 0.5) / CHOICES as f64).collect();
    let range = |at| {
        if function == "mixed" && at >= 2 {
            format!("choice = {choices:?}")
        } else {
            "uniform = [0, 1]".into()
        }
    };
    let search: String = (0..inputs).map(|at| format!("env.config.x{at} = {{ {} }}\n", range(at))).collect();
    let mut study = study(&format!(
        "algo = 'ppo'\nseed = {seed}\nenv.id = 'gym:Test'\ntune = {{ sampler = '{sampler}', trials = {trials} }}\n[search]\n{search}"
    ));
    while let Some(record) = study.ask() {
        let shares: Vec<_> = record.params.values().map(|share| share.as_float().unwrap()).collect();
        study.tell(
            record.trial,
            Score { status: Status::Complete, score: Some(-value(function, &shares)), ..Score::default() },
        );
    }
    -study.ranking()[0].1
}
