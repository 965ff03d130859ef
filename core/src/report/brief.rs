//! A verdict as a manager reads it, in words and small tables. The report and the command both show these.

use offbeat_evaluate::readable::{Leaf, Readable};
use offbeat_evaluate::{Assessment, Change, Reason, Segment, Verdict};
use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, interval, number, percent, signed};
use offbeat_policy::wording::{ALGO, ASSIGN, COMPARE, COMPARE_ARMS, EVALUATE};

pub struct Table {
    pub title: String,
    /// Sentences that stand before it.
    pub lines: Vec<String>,
    /// The first holds the headings. There may be none.
    pub rows: Vec<Vec<String>>,
    pub note: Option<String>,
}

fn shown(gain: Option<Interval>) -> String {
    gain.map_or("–".into(), |own| interval(&own, signed))
}

fn with_headings(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let rows: Vec<_> =
        [headings.iter().map(|own| (*own).to_owned()).collect()].into_iter().chain(rows).collect();
    if rows.len() > 1 { rows } else { Vec::new() }
}

/// What the policy does, beside what is done today.
pub fn change(assessment: &Assessment) -> Option<String> {
    let one = |own: &Change| {
        let [before, after] = own.shown();
        match own.distance {
            Some(apart) => format!(
                "Move {} from {before} to {after} on the mean; it is typically {} away from the logged one.",
                own.action,
                number(apart)
            ),
            None => format!(
                "Choose {:?} as {} in {after} of cases, against {before} today.",
                own.label.as_deref().unwrap_or_default(),
                own.action
            ),
        }
    };
    let all: Vec<_> = assessment.actions.iter().map(one).collect();
    (!all.is_empty()).then(|| all.join(" "))
}

pub fn worth(assessment: &Assessment) -> Option<String> {
    let gain = assessment.shown(assessment.gain)?;
    let plain = || {
        format!(
            "{} per {}, with a 95% interval from {} to {}.",
            signed(gain.value),
            assessment.unit(),
            signed(gain.low),
            signed(gain.high)
        )
    };
    Some(assessment.worth.as_ref().map_or_else(plain, |own| own.describe()))
}

/// The trial that would confirm the gain.
pub fn trial(assessment: &Assessment) -> Option<String> {
    let size = assessment.confirmation.as_ref()?.describe();
    let how = match assessment.reasons.contains(&Reason::UnknownOrigin) {
        true => "Give the policy to half of them at random, and log each one's arm.".into(),
        false => format!("{ASSIGN} gives the policy to half of them at random."),
    };
    Some(match assessment.verdict {
        Verdict::Better => format!("Confirm it in a trial of {size}. {how} {COMPARE_ARMS} measures it."),
        _ => format!("To show a gain of the estimated size takes a trial of {size}."),
    })
}

/// What to do unless the policy is better.
pub fn keep(assessment: Option<&Assessment>) -> &'static str {
    let is_bound = |found: &Assessment| found.budget.iter().any(|own| own.is_kept() && own.binds_today());
    match assessment.is_some_and(is_bound) {
        true => {
            "The current behaviour is over the budget, and the policy is within it. If the budget must hold, the gain above is what that changes."
        }
        false => "On this evidence, keep the current behaviour.",
    }
}

pub fn next(assessment: &Assessment) -> Vec<String> {
    let is_trial = assessment.comparison.as_ref().is_some_and(|own| own.is_randomised);
    let (measure, adopt) = (
        format!("Measure the trial with {COMPARE}."),
        format!(
            "Adopt the policy, and now and then run {EVALUATE} on the latest log, which says whether the inputs have drifted."
        ),
    );
    let first = match assessment.verdict {
        _ if !assessment.questions.is_empty() => Some("Answer the question above."),
        _ if assessment.is_of_own_log() => Some(&*measure),
        Verdict::Better if assessment.comparison.is_some() => Some(&*adopt),
        Verdict::Better => assessment.confirmation.is_none().then_some("Try the policy, at first as advice."),
        Verdict::NoClearDifference | Verdict::CannotTell if is_trial && assessment.gain.is_some() => {
            Some("Go on with the trial, or keep the current behaviour.")
        }
        _ => Some(keep(Some(assessment))),
    };
    first.map(str::to_owned).into_iter().chain(trial(assessment)).collect()
}

fn rule(assessment: &Assessment, Readable { algo, lines, leaves, gives_up }: &Readable) -> Table {
    let row = |Leaf { when, action, share, gain }: &Leaf| {
        vec![when.clone(), action.clone(), percent(*share), shown(*gain)]
    };
    let lead = gives_up.map(|own| {
        format!(
            "It gives up {} per {} against the delivered policy. To have it, train with {}.",
            interval(&own, number),
            assessment.unit(),
            ALGO.with(&[algo])
        )
    });
    Table {
        title: if gives_up.is_some() { "The best small rule" } else { "The policy in words" }.into(),
        lines: lead.into_iter().chain(lines.iter().cloned()).collect(),
        rows: with_headings(&["If", "Then", "Rows", "Gain in each"], leaves.iter().map(row)),
        note: (leaves.len() > 1).then(|| "All these intervals hold together with 95% confidence.".into()),
    }
}

fn segments(assessment: &Assessment) -> Table {
    let row = |Segment { label, rows, gain }: &Segment| {
        vec![label.clone(), number(*rows as f64), shown(assessment.shown(*gain))]
    };
    let lacks = assessment.gain.is_some() && assessment.segments.iter().any(|own| own.gain.is_none());
    Table {
        title: "Gain by segment".into(),
        lines: Vec::new(),
        rows: with_headings(
            &["Segment", "Rows", &format!("Gain per {}", assessment.unit())],
            assessment.segments.iter().map(row),
        ),
        note: Some(format!(
            "The intervals allow for looking at {}: all hold together with 95% confidence.{}",
            count(assessment.segments.len(), "segment"),
            if lacks {
                " One without a figure has too few rows, or too few whole episodes or blocks."
            } else {
                ""
            }
        )),
    }
}

/// The mix of actions and the spend, beside today's.
fn spend(assessment: &Assessment) -> Table {
    let figure = |own: Option<Interval>| own.map_or("–".into(), |own| interval(&own, number));
    let budgets =
        assessment.budget.iter().map(|own| vec![own.name.clone(), figure(own.behaviour), figure(own.policy)]);
    let actions = assessment
        .actions
        .iter()
        .filter(|_| assessment.against.is_none())
        .map(|own| [own.name()].into_iter().chain(own.shown()).collect());
    Table {
        title: "Budget".into(),
        lines: Vec::new(),
        rows: with_headings(&["", assessment.reference().names()[1], "Policy"], budgets.chain(actions)),
        note: None,
    }
}

/// Those of the rule, the budget and the segments, where it has them.
pub fn tables(assessment: &Assessment) -> [Option<Table>; 3] {
    [
        assessment.rule.as_ref().map(|own| rule(assessment, own)),
        (!assessment.budget.is_empty()).then(|| spend(assessment)),
        (!assessment.segments.is_empty()).then(|| segments(assessment)),
    ]
}
