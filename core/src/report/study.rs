//! The report of a study: the winner's verdict, the leaderboard, the progress, and which settings mattered.

use offbeat_policy::text::{count, number, percent};

use super::charts::dots;
use super::html::{VERDICT_SECTIONS, escape, figures, paragraph, table};
use crate::tune::{Importance, Outcome, Range, Status, Study};

const MAX_ROWS: usize = 50;

fn headline(outcome: &Outcome, metric: Option<&str>) -> String {
    let (title, mut body) = match (&outcome.best, &outcome.simulation) {
        (Some(best), Some(found)) => {
            let range = format!(
                "{} to {}, on {}",
                number(found.policy.low),
                number(found.policy.high),
                count(found.episodes, "fresh episode")
            );
            let shown = [
                ["Mean return".into(), number(found.policy.value), range],
                [
                    format!("Its {}", metric.unwrap_or("score")),
                    number(best.score),
                    format!("trial {}", best.trial),
                ],
            ];
            (
                format!("The winner earns {} per episode in the simulator", number(found.policy.value)),
                figures(shown),
            )
        }
        _ => ("The study has no winner".to_owned(), String::new()),
    };
    body.extend(outcome.reasons.iter().map(|reason| paragraph("", reason)));
    format!("<section class=\"verdict open\"><h1>{title}</h1>{body}</section>")
}

fn leaderboard(study: &Study, remarks: &[String]) -> String {
    let (ranking, is_played) = (study.ranking(), study.space.job.env.is_some());
    let mut body: String = remarks.iter().map(|remark| paragraph("", remark)).collect();
    if let Some((best, _)) = ranking.first() {
        body += &format!(
            "<p>Trial {} of {} won, with <code>{}</code>.</p>",
            best.trial,
            study.trials().len(),
            escape(&best.settings())
        );
        let keys = || study.space.ranges.iter().map(|(key, _)| key.as_str());
        let own = [
            "Trial",
            study.space.config.metric.as_deref().unwrap_or("Score"),
            if is_played { "Return" } else { "Gain" },
            "Steps",
        ];
        let rows = ranking.iter().take(MAX_ROWS).map(|(record, score)| {
            let stopped = if record.result.status == Status::Stopped { ", stopped" } else { "" };
            let steps = format!("{}{stopped}", number(record.result.steps as f64));
            let values = keys().map(|key| record.params.get(key).map_or("–".into(), shown));
            [record.trial.to_string(), number(*score), record.estimate(is_played), steps]
                .into_iter()
                .chain(values)
                .collect()
        });
        body += &table("leaders", &own.into_iter().chain(keys()).collect::<Vec<_>>(), rows);
        body += &paragraph(
            "quiet",
            &format!(
                "{} The best of many is overestimated for being the best, so the figure at the top is from other episodes. Trials whose intervals overlap may be equally good.",
                study.basis()
            ),
        );
    }
    let unscored = || {
        study.ended().filter_map(|record| {
            Some(vec![
                format!("{}, {}", record.trial, record.result.status.as_str()),
                record.settings(),
                record.result.reason.clone()?,
            ])
        })
    };
    if unscored().next().is_some() {
        body += &format!(
            "<h3>Without a score</h3>{}",
            table("methods", &["Trial", "Settings", "Why"], unscored().take(MAX_ROWS))
        );
    }
    if ranking.len().max(unscored().count()) > MAX_ROWS {
        body += &paragraph("quiet", "The other trials are in `study.json`.");
    }
    format!("<section><h2>Leaderboard</h2>{body}</section>")
}

fn shown(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn progress(study: &Study) -> String {
    let points: Vec<_> = study
        .trials()
        .iter()
        .filter_map(|record| Some((record.trial as f64, record.result.score?)))
        .collect();
    let mut best: Vec<(f64, f64)> = Vec::new();
    for &(trial, score) in &points {
        let top = best.last().map_or(score, |last| last.1);
        best.extend([(trial, top), (trial, top.max(score))]);
    }
    format!(
        "<section><h2>Progress</h2><figure>{}<figcaption>Each <i class=\"first\">trial</i>, and the <i class=\"second\">best so far</i>. If that still rises at the end, try more trials.</figcaption></figure></section>",
        dots(&points, &[], ["trial", study.space.config.metric.as_deref().unwrap_or("score")], &best)
    )
}

fn settings(study: &Study, importance: &[Importance]) -> String {
    let figure = |found: &Importance| {
        let (_, range) = study.space.ranges.iter().find(|(key, _)| *key == found.key)?;
        let ranking = study.ranking();
        let points = ranking
            .iter()
            .filter_map(|(record, score)| Some((range.share_of(record.params.get(&found.key)?)?, *score)));
        let name = |share| match range.at(share) {
            toml::Value::Float(value) => number(value),
            value if range.choices() > 4 => shown(&value).chars().take(40 / range.choices()).collect(),
            value => shown(&value).replace(' ', ""),
        };
        let ticks: Vec<_> = range.levels(3).into_iter().map(|share| (share, name(share))).collect();
        let scale = if matches!(range, Range::Numbers { is_log: true, .. }) {
            "value, on a log scale"
        } else {
            "value"
        };
        let points = Some(points.collect::<Vec<_>>()).filter(|points| !points.is_empty())?;
        Some(format!(
            "<figure><h3>{}</h3>{}<figcaption><b>{} of the trials' order</b>{}</figcaption></figure>",
            escape(&found.key),
            dots(&points, &ticks, [scale, "score"], &[]),
            percent(found.share),
            if found.clear { "That is more than chance would give." } else { "Chance could give as much." }
        ))
    };
    let body = match importance {
        [] => paragraph("", "There are too few trials to tell."),
        _ => format!(
            "<div class=\"charts\">{}</div>{}",
            importance.iter().filter_map(figure).collect::<String>(),
            paragraph(
                "quiet",
                "Each share is what one setting explains on its own, within the range that was searched. Settings that act only together do not show."
            )
        ),
    };
    format!("<section><h2>Which settings mattered</h2>{body}</section>")
}

/// `report.html`. `winner` is the report of the winner's run, if it learned from a log.
pub fn to_html(study: &Study, outcome: &Outcome, winner: Option<&str>, job: &str) -> String {
    let mut own: Vec<_> = winner.into_iter().flat_map(super::sections).collect();
    // The last has the settings.
    own.pop();
    let rest = own.split_off(own.len().min(
        if outcome.evaluation.as_ref().is_some_and(|found| found.behaviour.is_some()) {
            VERDICT_SECTIONS
        } else {
            1
        },
    ));
    let mut body =
        if winner.is_some() { own.concat() } else { headline(outcome, study.space.config.metric.as_deref()) };
    if !study.trials().is_empty() {
        body += &leaderboard(study, if winner.is_some() { &outcome.reasons } else { &[] });
    }
    if outcome.best.is_some() {
        body += &(progress(study) + &settings(study, &outcome.importance));
    }
    let settings = format!(
        "<section><h2>Settings</h2><p>These are also in <code>job.toml</code>. A key under <code>[search]</code> has its own value in each trial, whatever else is given for it.</p><pre>{}</pre></section>",
        escape(job)
    );
    super::page(body + &rest.concat() + &settings, None)
}
