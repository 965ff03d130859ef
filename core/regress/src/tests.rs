//! Each learner against a known function, and against the form in which a policy stores it.

use std::sync::Arc;

use offbeat_policy::Scaler;
use offbeat_policy::kernel::Mlp;
use offbeat_policy::random::Random;
use offbeat_policy::task::Budget;
use offbeat_policy::trees::Features;

use super::*;

const ROWS: usize = 3000;
const LABELS: usize = 6;
const BOOSTING: Boosting = Boosting { depth: 4, trees: 200 };

/// Two numbers and a label.
type Row = (f32, f32, usize);

fn rows(seed: u64) -> Vec<Row> {
    let random = &mut Random::new(seed, "rows");
    let mut number = || (random.uniform(-2.0, 2.0) * 20.0).round() as f32 / 20.0;
    (0..ROWS).map(|row| (number(), number(), row % LABELS)).collect()
}

fn sample(seed: u64, outputs: usize, loss: impl Fn(&[Row], &mut Random) -> Loss) -> Sample {
    let scaler = Scaler { centre: vec![0.1; 2 + LABELS], spread: vec![0.5; 2 + LABELS] };
    let number =
        |feature| Bins::of_numbers(feature, (-40..=40).map(|step| step as f32 / 20.0).collect(), &scaler);
    let columns = vec![number(0), number(1), Bins::Labels { features: 2..2 + LABELS }];
    let rows = rows(seed);
    let bin = |column: usize, (a, b, label): &Row| columns[column].bin([*a, *b, *label as f32][column]);
    let bins = (0..3).map(|column| rows.iter().map(|row| bin(column, row)).collect()).collect();
    let x = Binned { binning: Arc::new(Binning { columns, scaler }), rows: ROWS, bins };
    Sample { x, loss: loss(&rows, &mut Random::new(seed, "noise")), outputs, clusters: Vec::new() }
}

fn noisy(seed: u64, truth: fn(Row) -> f32) -> Sample {
    sample(seed, 1, |rows, random| Loss::Squares {
        targets: rows.iter().map(|row| truth(*row) + 0.3 * random.normal() as f32).collect(),
        terms: vec![(0, 1.0); ROWS],
    })
}

/// The root of the mean squared error on new rows, where the stored form gives the same.
fn error(model: &Model, truth: fn(Row) -> f32) -> f32 {
    let (x, rows) = (noisy(3, truth).x, rows(3));
    let found = model.predict(&x, 0..ROWS);
    let features = |(a, b, label): &Row| {
        [*a, *b].into_iter().chain((0..LABELS).map(|own| f32::from(own == *label))).collect::<Vec<_>>()
    };
    let mut scaled: Vec<_> = rows.iter().flat_map(features).collect();
    let (raw, stored) = (Features::new(&scaled, ROWS), model.to_regressor(&x.binning, 2 + LABELS, &[]));
    x.binning.scaler.scale_rows(&mut scaled);
    let mut again = Mlp::new(2 + LABELS, &stored.hidden, 1).forward(&stored.params, &scaled);
    stored.forests.iter().for_each(|forest| forest.add_to(&raw, &mut again));
    assert!(found.iter().zip(again).all(|(a, b)| (a - b).abs() < 1e-4));
    (found.iter().zip(rows).map(|(found, row)| (found - truth(row)).powi(2)).sum::<f32>() / ROWS as f32)
        .sqrt()
}

fn boosted(seed: u64, truth: fn(Row) -> f32) -> Path {
    Budget::at_once(async |budget| boost(&noisy(seed, truth), &[noisy(2, truth)], BOOSTING, budget).await)
}

#[test]
fn a_linear_model_finds_slopes_and_labels() {
    let truth = |(a, _, label): Row| 1.0 + 2.0 * a + (label % 3) as f32;
    assert!(error(&boosted(1, truth).at(LINEAR), truth) < 0.03);
}

#[test]
fn boosted_trees_find_what_is_not_linear_and_their_mean_does_too() {
    let truth = |(a, b, label): Row| a * b + f32::from(label % 2 == 0 && a > 0.5);
    let paths = [1, 4].map(|seed| boosted(seed, truth));
    assert!(error(&paths[0].at(LINEAR), truth) > 1.0);
    assert!(error(&Model::mean(paths.iter().map(|path| path.at(usize::MAX))), truth) < 0.2);
}

#[test]
fn one_tree_has_only_the_splits_that_matter() {
    let truth = |(a, b, label): Row| if a > 0.5 { 3.0 + f32::from(b > -1.0) } else { f32::from(label < 2) };
    let model = Budget::at_once(async |budget| one_tree(&noisy(1, truth), &[], 4, budget).await).at(0);
    assert!(error(&model, truth) < 0.06 && model.forests[0].trees[0].depth == 2);
}

#[test]
fn networks_find_a_smooth_function_and_are_stored_as_one() {
    let truth = |(a, b, _): Row| (a + b).abs();
    let fit = |seed| {
        let settings = Network { hidden: vec![16, 8], lr: 0.01, batch_size: 32, updates: 600, seed };
        Budget::at_once(async |budget| network(&noisy(1, truth), &[noisy(2, truth)], &settings, budget).await)
            .at(1)
    };
    assert!(error(&Model::mean([fit(1), fit(2)]), truth) < 0.15);
}

#[test]
fn a_classifier_finds_the_chances() {
    for classes in [2, 3] {
        let chance = |(a, ..): Row| if a.abs() > 1.0 { 0.8 } else { 0.1 };
        let drawn = |seed| {
            sample(seed, classes, |rows, random| {
                let class = |row: &Row| {
                    if random.uniform(0.0, 1.0) < chance(*row) {
                        0
                    } else {
                        1 + random.below(classes - 1) as u16
                    }
                };
                Loss::CrossEntropy { classes: rows.iter().map(class).collect() }
            })
        };
        let path = Budget::at_once(async |budget| boost(&drawn(1), &[drawn(2)], BOOSTING, budget).await);
        let logits = path.at(usize::MAX).predict(&drawn(3).x, 0..ROWS);
        let miss = |(logits, row): (&[f32], Row)| {
            (f64::from(logits[0].exp() / logits.iter().map(|it| it.exp()).sum::<f32>()) - chance(row)).abs()
        };
        assert!(logits.chunks(classes).zip(rows(3)).map(miss).sum::<f64>() < 0.05 * ROWS as f64);
        let last = path.stages() - 1;
        assert!((path.loss(last, 0) / drawn(2).loss_of(&path.at(last), ROWS) - 1.0).abs() < 1e-4);
    }
}
