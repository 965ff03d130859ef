//! How often the verdict is right, on simulated logs whose true gain is known.
//!
//! `calibration [SEEDS] [PART OF A CASE'S NAME] [KEY=VALUE]…` prints a Markdown table, and each
//! run's figures on standard error. It fails if a policy without a true gain is called better in
//! more than 2% of its runs.

use std::process::ExitCode;

use offbeat_core::ope::{Assessment, Verdict};
use offbeat_core::random::Random;
use offbeat_core::text::{interval, number, signed};
use offbeat_tests::scenario::Scenario;
use offbeat_tests::worlds::{Choice, Offers, Plant, Shop, balancer, swinger};
use offbeat_tests::{assess, train};

type Controller = Box<dyn Fn(&[f64], &mut Random) -> Choice>;

struct Case {
    name: &'static str,
    scenario: Scenario,
    logger: Controller,
    /// The policy is a clone of this controller, or else MARWIL's from a log twice the judged one's size.
    cloned: Option<Controller>,
    episodes: usize,
}

fn case(
    name: &'static str,
    scenario: Scenario,
    logger: impl Fn(&[f64], &mut Random) -> Choice + 'static,
    episodes: usize,
) -> Case {
    Case { name, scenario, logger: Box::new(logger), cloned: None, episodes }
}

impl Case {
    fn cloning(self, controller: impl Fn(&[f64], &mut Random) -> Choice + 'static) -> Self {
        Self { cloned: Some(Box::new(controller)), ..self }
    }

    /// The true gain, and the answer.
    fn run(&self, seed: u64, settings: &[&str]) -> (f64, Assessment) {
        let (algo, teacher) =
            self.cloned.as_ref().map_or(("algo=marwil", &self.logger), |cloned| ("algo=bc", cloned));
        let job = self.scenario.job(&[&[algo, &format!("seed={seed}")], settings].concat());
        let policy = train(&job, &self.scenario.log(teacher, 2 * self.episodes, 2 * seed));
        let truth = self.scenario.policy_value(&policy) - self.scenario.value(&self.logger);
        (truth, assess(&job, &policy, &self.scenario.log(&self.logger, self.episodes, 2 * seed + 1)))
    }
}

fn cases() -> Vec<Case> {
    let (plant, noisy) = (|steps| Scenario::plant(Plant::default(), steps), Plant::controller);
    let (cartpole, pendulum, shop) = (
        || Scenario::built_in("cartpole"),
        || Scenario::built_in("pendulum"),
        || Scenario::of(Shop::default()),
    );
    vec![
        case("Plant, learned", plant(60), noisy(0.1, 0.4), 60),
        case("Plant, learned, 9 episodes", plant(200), noisy(0.1, 0.4), 9),
        case("Plant, worse, ragged", plant(100).ragged(), noisy(0.4, 0.4), 60).cloning(noisy(0.05, 0.2)),
        case("Plant, worse, ragged, lone dones", plant(100).ragged().with_lone_dones(), noisy(0.4, 0.4), 60)
            .cloning(noisy(0.05, 0.2)),
        case(
            "Plant, actions have no effect",
            Scenario::plant(Plant::disconnected(), 60),
            noisy(0.1, 0.4),
            60,
        ),
        case("Plant, deterministic logger", plant(60), noisy(0.2, 0.0), 60).cloning(noisy(0.8, 0.2)),
        case("Shop, learned", shop(), Shop::controller(22.0, 0.4), 100),
        case("Shop, worse, ragged", shop().ragged(), Shop::controller(11.0, 0.3), 100)
            .cloning(Shop::controller(22.0, 0.3)),
        case("Shop, deterministic logger", shop(), Shop::controller(11.0, 0.0), 100)
            .cloning(Shop::controller(13.0, 0.2)),
        case("Offers, the same as usual", Scenario::of(Offers::default()), Offers::controller(0.7), 300)
            .cloning(Offers::controller(0.2)),
        case("Offers, learned", Scenario::of(Offers::default()), Offers::controller(0.7), 1000),
        case("Pendulum, learned", pendulum(), swinger(2.5), 40),
        case("Pendulum, worse", pendulum(), swinger(0.8), 40)
            .cloning(|obs, random| swinger(0.8)(&[obs[0], obs[1], 0.8 * obs[2]], random)),
        case("CartPole, learned", cartpole(), balancer(0.0, 0.3), 100),
        case("CartPole, deterministic logger", cartpole(), balancer(0.02, 0.0), 60)
            .cloning(balancer(0.0, 0.1)),
        case("CartPole, worse, ragged", cartpole().ragged(), balancer(0.05, 0.4), 100)
            .cloning(balancer(0.0, 0.2)),
    ]
}

fn median(values: impl Iterator<Item = f64>, show: fn(f64) -> String) -> String {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).map_or("–".into(), |value| show(*value))
}

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let seeds =
        args.first().map_or(10, |seeds| seeds.parse().expect("the first argument is a number of seeds"));
    let settings: Vec<_> = args.iter().skip(2).map(String::as_str).collect();
    println!(
        "| Log, policy | Episodes | True gain | Estimate | Half-width | Held the truth | Better | Worse | Cannot tell |\n{}|",
        "|---".repeat(9)
    );
    let (mut without_gain, mut wrongly_better) = (0, 0);
    for case in cases().iter().filter(|case| args.get(1).is_none_or(|part| case.name.contains(part))) {
        let runs: Vec<_> = (0..seeds).map(|seed| case.run(seed, &settings)).collect();
        for (truth, found) in &runs {
            let methods = found.estimators.iter().take(2).map(|method| {
                format!("{} {}", method.gain.map_or("–".into(), |gain| interval(&gain, signed)), method.note)
            });
            let detail = if found.gain.is_some() { methods.collect() } else { found.reasons.clone() };
            eprintln!("{}: true {}, {:?}. {}", case.name, signed(*truth), found.verdict, detail.join(" "));
            without_gain += usize::from(*truth <= 0.0);
            wrongly_better += usize::from(*truth <= 0.0 && found.verdict == Verdict::Better);
        }
        let answered = || runs.iter().filter_map(|(truth, found)| Some((*truth, found.gain?)));
        let [better, worse, cannot_tell] = [Verdict::Better, Verdict::Worse, Verdict::CannotTell]
            .map(|verdict| runs.iter().filter(|(_, found)| found.verdict == verdict).count());
        println!(
            "| {} | {} | {} | {} | {} | {} of {} | {better} | {worse} | {cannot_tell} |",
            case.name,
            case.episodes,
            median(runs.iter().map(|(truth, _)| *truth), signed),
            median(answered().map(|(_, gain)| gain.value), signed),
            median(answered().map(|(_, gain)| gain.half_width()), number),
            answered().filter(|(truth, gain)| gain.holds(*truth)).count(),
            answered().count()
        );
    }
    println!("\nCalled better without a true gain: {wrongly_better} of {without_gain}.");
    if wrongly_better * 50 > without_gain { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
