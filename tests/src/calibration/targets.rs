//! Counts how often verdicts were right, and checks that against the targets.

use offbeat_evaluate::Verdict;
use offbeat_policy::text::{interval, signed};

use super::grid::{LOGGERS, Logger, SHAPES, Shape, Skill, WORLDS, World};
use super::{Case, Setup};

/// A gain is large from this share of the range from random to best.
const LARGE: f64 = 0.1;

impl Case {
    fn is_better(&self) -> bool {
        self.found.verdict == Verdict::Better
    }

    fn holds(&self) -> bool {
        self.found.gain.is_some_and(|gain| gain.holds(self.truth))
    }

    fn has_large_gain(&self) -> bool {
        self.truth > 0.0 && self.truth > LARGE * self.range
    }

    pub fn describe(&self) -> String {
        let Setup { world, logger, shape, seed, .. } = self.setup;
        let target = self.target.map_or(format!("auto ({})", self.algo), |skill| format!("{skill:?}"));
        let methods = self.found.estimators.iter().filter(|method| method.counted);
        let figures: Vec<_> = methods.filter_map(|method| Some(interval(&method.gain?, signed))).collect();
        let detail = if figures.is_empty() { self.found.reasons[0].to_string() } else { figures.join(", ") };
        let missed = if self.found.gain.is_some() && !self.holds() { ", missed" } else { "" };
        let (truth, range) = (signed(self.truth), signed(self.range));
        format!(
            "{world:?} {logger:?} {shape:?} {seed} {target}: true {truth} of {range}, {:?}{missed}. {detail}",
            self.found.verdict
        )
    }
}

/// Of the cases that are `among` some, how many `count`.
fn share(cases: &[&Case], among: impl Fn(&Case) -> bool, count: impl Fn(&Case) -> bool) -> (usize, usize) {
    let some = || cases.iter().filter(|case| among(case));
    (some().filter(|case| count(case)).count(), some().count())
}

pub struct Target {
    pub name: &'static str,
    pub found: (usize, usize),
    /// The least and the greatest percentage that meets it.
    pub wanted: (usize, usize),
}

impl Target {
    pub fn is_met(&self) -> bool {
        let (count, of) = self.found;
        (self.wanted.0 * of..=self.wanted.1 * of).contains(&(100 * count))
    }
}

pub fn targets(cases: &[&Case]) -> [Target; 5] {
    let target = |name, wanted, found| Target { name, found, wanted };
    let clear = |case: &Case| case.setup.logger == Logger::Noisy && case.has_large_gain();
    let departs = |case: &Case| {
        case.setup.logger == Logger::Deterministic && case.target != Some(Skill::Usual) && case.algo != "bc"
    };
    [
        target("No true gain, but `better`", (0, 2), share(cases, |case| case.truth <= 0.0, Case::is_better)),
        target(
            "Answered, and the interval holds the truth",
            (85, 100),
            share(cases, |case| case.found.gain.is_some(), Case::holds),
        ),
        target(
            "Large gain, noisy logger, 100 or more judged episodes: `better`",
            (70, 100),
            share(cases, |case| clear(case) && case.found.episodes >= 100, Case::is_better),
        ),
        target(
            "Large gain, noisy logger, 50 episodes in all: `better`",
            (50, 100),
            share(cases, |case| clear(case) && case.setup.shape == Shape::Episodes(50), Case::is_better),
        ),
        target(
            "Deterministic logger, departing policy: `cannot_tell`",
            (100, 100),
            share(cases, departs, |case| case.found.verdict == Verdict::CannotTell),
        ),
    ]
}

/// Two Markdown tables: the targets, and the counts by each factor.
pub fn tables(cases: &[&Case]) -> String {
    let shown =
        |(count, of): (usize, usize)| if of == 0 { "–".to_owned() } else { format!("{count} of {of}") };
    let autos: Vec<_> = cases.iter().copied().filter(|case| case.setup.auto).collect();
    let mut text = "| Cases | All | With `auto` | Target |\n|---|---|---|---|\n".to_owned();
    for (all, auto) in targets(cases).iter().zip(targets(&autos)) {
        let wanted = if let (0, most) = all.wanted {
            format!("at most {most}%")
        } else {
            format!("at least {}%", all.wanted.0)
        };
        let missed = if all.is_met() { "" } else { ": missed" };
        text +=
            &format!("| {} | {} | {} | {wanted}{missed} |\n", all.name, shown(all.found), shown(auto.found));
    }
    text += "\n| By | Cases | `cannot_tell` | Held the truth | Wrongly `better` | Large gains found |\n|---|---|---|---|---|---|\n";
    let mut row = |name: String, belongs: &dyn Fn(Setup) -> bool| {
        let own: Vec<_> = cases.iter().copied().filter(|case| belongs(case.setup)).collect();
        let [wrong, held, ..] = targets(&own).map(|target| target.found);
        let large = shown(share(&own, Case::has_large_gain, Case::is_better));
        text += &format!(
            "| {name} | {} | {} | {} | {} | {large} |\n",
            own.len(),
            own.len() - held.1,
            shown(held),
            shown(wrong)
        );
    };
    WORLDS
        .iter()
        .filter(|world| **world != World::Offers)
        .for_each(|world| row(format!("{world:?}"), &|setup| setup.world == *world));
    LOGGERS.iter().for_each(|logger| row(format!("{logger:?}"), &|setup| setup.logger == *logger));
    for shape in SHAPES {
        let name = if let Shape::Episodes(count) = shape {
            format!("{count} episodes")
        } else {
            format!("{shape:?}")
        };
        row(name, &|setup| setup.shape == shape);
    }
    text
}
