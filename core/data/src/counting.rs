//! Works out each column's figures, in two passes over the log.

use offbeat_policy::stats::Histogram;

use super::dataset::Dataset;
use super::features::Source;
use super::statistics::{COLUMN_BINS, ColumnSummary, Statistics};

/// The count, sum, least and greatest of the finite values of several columns, and whether all are whole.
struct Totals(Vec<(usize, f64, f64, f64, bool)>);

impl Totals {
    fn new(width: usize) -> Self {
        Self(vec![(0, 0.0, f64::INFINITY, f64::NEG_INFINITY, true); width])
    }

    fn add(&mut self, row: impl IntoIterator<Item = f64>) {
        for ((count, sum, min, max, whole), value) in self.0.iter_mut().zip(row) {
            if (value as f32).is_finite() {
                (*count, *sum, *min, *max) = (*count + 1, *sum + value, min.min(value), max.max(value));
                *whole = *whole && value.fract() == 0.0;
            }
        }
    }

    fn column(&self, index: usize, name: String) -> ColumnSummary {
        let (count, sum, min, max, whole) = self.0[index];
        let histogram = Histogram::new((min, max), whole, COLUMN_BINS);
        let [mean, min, max] = [sum / count as f64, min, max].map(|figure| (count > 0).then_some(figure));
        ColumnSummary { name, mean, min, max, histogram }
    }
}

impl Dataset {
    pub fn statistics(&self) -> &Statistics {
        self.statistics.get_or_init(|| self.count_columns())
    }

    fn count_columns(&self) -> Statistics {
        let (view, features) = (self.columns.view(), self.features());
        let sources = &features.sources[..features.used()];
        // A category's flags follow from how often each code occurs.
        let (mut offsets, mut codes) = (vec![0.0; view.obs_width], vec![Vec::new(); view.obs_width]);
        for (feature, source) in sources.iter().enumerate() {
            offsets[source.place] = self.offset(feature);
            codes[source.place].extend(source.code.map(|_| 0));
        }
        let stored = |step: usize| {
            view.obs(step).iter().zip(&offsets).map(|(value, offset)| f64::from(*value) + offset)
        };
        let [mut obs, mut actions, mut reward] = [view.obs_width, view.action_width, 1].map(Totals::new);
        for step in view.steps() {
            obs.add(stored(step));
            actions.add(view.action(step).iter().copied());
            reward.add([view.reward(step)]);
        }
        let mut columns: Vec<_> = (0..view.obs_width).map(|place| obs.column(place, String::new())).collect();
        let mut actions: Vec<_> =
            (0..view.action_width).map(|index| actions.column(index, view.action_name(index))).collect();
        let mut reward = reward.column(0, view.naming.of("rewards").into());
        for step in view.steps() {
            for ((column, codes), value) in columns.iter_mut().zip(&mut codes).zip(stored(step)) {
                column.histogram.add(value);
                codes
                    .get_mut(value as usize)
                    .into_iter()
                    .for_each(|count| *count += usize::from(!value.is_nan()));
            }
            actions
                .iter_mut()
                .zip(view.action(step))
                .for_each(|(column, &value)| column.histogram.add(value));
            reward.histogram.add(view.reward(step));
        }
        let feature = |(source, name): (&Source, &String)| match source.code {
            None => ColumnSummary { name: name.clone(), ..columns[source.place].clone() },
            Some(code) => {
                ColumnSummary::of_flag(name, codes[source.place][code as usize], obs.0[source.place].0)
            }
        };
        Statistics { obs: sources.iter().zip(&features.names).map(feature).collect(), actions, reward }
    }
}
