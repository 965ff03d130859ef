//! Chooses the columns that say what was known before each decision. One is left out only if that is harmless.

use offbeat_policy::DatePart;
use offbeat_policy::dates::DAY;
use offbeat_policy::stats::range;
use offbeat_policy::text::list_names;
use offbeat_policy::wording::{KNOWN, OBS};

use super::excerpt::Excerpt;
use super::groups::Groups;
use super::names::{is_identifier, words};
use super::profile::{Kind, Table};
use super::propensity::Propensity;
use super::roles::{Reason, Roles};
use super::scale::Scale;
use super::screen::{Predicts, Screen, autocorrelation};
use super::timing::{Timing, follows, is_function_of};
use crate::config::DataConfig;
use crate::finding::Finding;

/// In a process, a column that is this much like its value in the row before is part of the state.
const STATE: f64 = 0.3;
/// Inputs are compared with this many of the actions.
const COMPARED: usize = 8;

/// A column, or a part of a column of dates, that is to become features.
#[derive(Clone, Copy)]
pub struct Term {
    pub column: usize,
    pub part: Option<DatePart>,
    pub is_category: bool,
    pub found: Predicts,
}

#[derive(Default)]
pub struct Terms {
    pub inputs: Vec<Term>,
    /// What learning and judging adjust for, though the policy is not given it.
    pub covariates: Vec<Term>,
    /// Left out as results, though they would be confounders if they were none.
    pub left_out: Vec<Term>,
    /// The inputs that would bias the verdict if they were results.
    pub uncertain: Vec<Term>,
}

pub struct Selector<'a> {
    pub table: &'a Table,
    pub config: &'a DataConfig,
    pub excerpt: &'a Excerpt,
    /// By column.
    pub scales: &'a [Scale],
    pub timings: &'a [Timing],
    /// With each row's choice.
    pub propensity: Option<(&'a Propensity, &'a Groups)>,
    pub is_independent: bool,
    /// See [`super::order::Order::is_static`].
    pub is_static: bool,
    /// The columns of the reward and the limits that are measured now and then.
    pub sampled: &'a [usize],
    pub screen: &'a mut Screen,
    pub terms: Terms,
}

impl Selector<'_> {
    fn is_sparse(&self, column: usize) -> bool {
        2 * self.table.columns[column].filled < self.table.sheet.len()
    }

    /// Whether a column's whole numbers confound as labels do, with each unlike its neighbours.
    fn is_code(&self, column: usize) -> bool {
        let (profile, values) = (&self.table.columns[column], &self.excerpt.columns[column]);
        if !self.is_independent
            || profile.has_fractions
            || !(12..values.len() / 4).contains(&profile.distinct)
        {
            return false;
        }
        let labels = Groups::of_labels(values.iter().copied());
        let whole = self.screen.test(&labels);
        whole.both() && {
            let mut beside = self.screen.clone();
            beside.add(&Groups::of_quantiles(values, labels.count / 3));
            // Of labels in no order, about two thirds of what they explain is left among three neighbours.
            let left = beside.test(&labels);
            left.both() && left.share > whole.share / 3.0
        }
    }

    /// Each way in which a column can be an input, with its rows in groups. A circle's two parts go together.
    fn forms(&self, column: usize, roles: &Roles) -> Vec<(Vec<Term>, Groups)> {
        let (values, scale) = (&self.excerpt.columns[column], self.scales[column]);
        let term = |part, is_category| Term { column, part, is_category, found: Predicts::default() };
        let is_time = [roles.time, roles.clock].contains(&Some(column));
        if scale != Scale::Date && !(is_time && self.config.obs.is_empty()) {
            let is_category = match scale {
                Scale::Category | Scale::ManyLabels => true,
                Scale::Amount => self.is_code(column),
                _ => {
                    self.table.kind(column) == Kind::Text
                        || is_identifier(&words(self.table.name(column))) && scale == Scale::Unique
                }
            };
            let groups = if is_category {
                Groups::of_labels(values.iter().copied())
            } else {
                Groups::of_amounts(values)
            };
            return vec![(vec![term(None, is_category)], groups)];
        }
        let as_moment = |value: &f64| {
            if scale == Scale::Date {
                *value
            } else {
                offbeat_policy::dates::of_number(*value).unwrap_or(f64::NAN)
            }
        };
        let moments: Vec<_> = values.iter().map(as_moment).collect();
        let (first, last) = range(moments.iter().copied().filter(|moment| moment.is_finite()));
        let labelled = |part: DatePart| Groups::of_labels(moments.iter().map(|moment| part.of(*moment)));
        let is_clock = self.table.kind(column) == Kind::Clock;
        let [has_weeks, has_year] = [6.0, 330.0].map(|days| !is_clock && last - first >= days * DAY);
        let has_hours = (is_clock || last - first >= DAY) && labelled(DatePart::Hour).count > 2;
        let parts: [(bool, DatePart, &[DatePart]); 3] = match self.is_independent {
            true => [
                (has_weeks, DatePart::Weekday, &[DatePart::Weekday]),
                (has_year && labelled(DatePart::Month).count >= 12, DatePart::Month, &[DatePart::Month]),
                (has_hours, DatePart::Hour, &[DatePart::Hour]),
            ],
            false => [
                (has_weeks, DatePart::Weekend, &[DatePart::Weekend]),
                (has_year, DatePart::Month, &[DatePart::SinSeason, DatePart::CosSeason]),
                (has_hours, DatePart::Hour, &[DatePart::SinHour, DatePart::CosHour]),
            ],
        };
        let form = |(_, by, parts): (bool, DatePart, &[DatePart])| {
            (parts.iter().map(|part| term(Some(*part), self.is_independent)).collect(), labelled(by))
        };
        let year = (!is_time && !is_clock)
            .then(|| (vec![term(Some(DatePart::Year), false)], Groups::of_amounts(&moments)));
        year.into_iter().chain(parts.into_iter().filter(|(applies, ..)| *applies).map(form)).collect()
    }

    /// Whether a column's evidence makes it an input. A process's controller can use the clock without harm.
    /// An old reading of a result is needed only if the logger went by it.
    fn is_wanted(&self, column: usize, found: Predicts) -> bool {
        if self.sampled.contains(&column) {
            return found.action;
        } else if self.scales[column] == Scale::Date && !self.sampled.is_empty() {
            // Samples are taken at fixed hours, whose rewards then vary more than the others.
            return found.both();
        }
        found.reward || found.effect || (found.action && self.is_independent)
    }

    /// Whether the logged probabilities say that a column was recorded after the decision, or `None` if they cannot.
    fn contradicts(&self, groups: &Groups) -> Option<bool> {
        let (propensity, choices) = self.propensity?;
        // A score that was fitted afterwards may just lack the column.
        propensity
            .contradicts(self.excerpt, choices, groups)
            .filter(|contradicts| !(*contradicts && propensity.is_of_one_choice))
    }

    /// Takes a column as an input, where it `must` be one or predicts something, and says whether it did. `known`
    /// is the screen with only what was surely known before.
    fn take(
        &mut self,
        column: usize,
        roles: &Roles,
        must: bool,
        known: Option<&Screen>,
    ) -> Result<(), Reason> {
        let (taken, forms) = (self.terms.inputs.len(), self.forms(column, roles));
        for (terms, groups) in &forms {
            if !must && !self.is_wanted(column, self.screen.test(groups))
                || must && forms.len() > 1 && !self.screen.test(groups).any()
            {
                continue;
            }
            let is_state = !self.is_independent
                && autocorrelation(&groups.codes.iter().map(|code| f64::from(code % 2)).collect::<Vec<_>>())
                    .max(autocorrelation(&self.excerpt.columns[column]).abs())
                    > STATE;
            if let Some(found) =
                known.filter(|_| !is_state).map(|known| known.test(groups)).filter(|found| found.action)
            {
                match self.contradicts(groups) {
                    Some(true) if self.config.obs.is_empty() => return Err(Reason::Later),
                    Some(false) => {}
                    _ => self.terms.uncertain.push(Term { found, ..terms[0] }),
                }
            }
            let found = self.screen.add(groups);
            if found.any() && self.scales[column] == Scale::Amount {
                // An id would predict what eighths leave of its owner's amounts.
                let values = &self.excerpt.columns[column];
                self.screen.add(&Groups::of_quantiles(values, (values.len() / 50).min(63)));
            }
            self.terms.inputs.extend(terms.iter().map(|term| Term { found, ..*term }));
        }
        if must && self.terms.inputs.len() == taken {
            let year =
                Term { column, part: Some(DatePart::Year), is_category: false, found: Predicts::default() };
            self.terms.inputs.extend(forms.first().map_or(&[year][..], |(terms, _)| terms));
        }
        match self.scales[column] {
            _ if self.terms.inputs.len() > taken => Ok(()),
            Scale::Date => Err(Reason::Time),
            Scale::ManyLabels => Err(Reason::Identifier),
            _ => Err(Reason::Empty),
        }
    }

    /// The forms of a column that predict both the action and the reward.
    fn confounders(&self, column: usize, roles: &Roles) -> Vec<(Term, Groups)> {
        let is_usable = !matches!(self.scales[column], Scale::Unique | Scale::Counter | Scale::Constant)
            && self.table.require_clear(column).is_ok();
        let forms = if is_usable { self.forms(column, roles) } else { Vec::new() };
        let tested = forms.into_iter().flat_map(|(terms, groups)| {
            let found = self.screen.test(&groups);
            terms
                .into_iter()
                .filter(move |_| found.both())
                .map(move |term| (Term { found, ..term }, groups.clone()))
        });
        tested.collect()
    }

    /// Fills in the inputs, unless they are stated, and the columns that are left out.
    pub fn select(mut self, roles: &mut Roles, findings: &mut Vec<Finding>) -> Terms {
        let (table, is_guessed) = (self.table, self.config.obs.is_empty() && !self.config.judges);
        let (asks, is_open) = (
            (is_guessed || self.config.inherits_guess) && roles.next.is_empty(),
            is_guessed && roles.next.is_empty(),
        );
        let taken = roles.taken(table);
        let is_reward =
            |column: usize| self.timings[column] == Timing::After && roles.reward_columns() == [column];
        let free: Vec<_> = (0..taken.len()).filter(|&column| !taken[column] && !is_reward(column)).collect();
        let is_readable =
            |column: &usize| table.columns[*column].doubt.is_none() && !roles.inputs.contains(column);
        let calendar: Vec<_> = [roles.time, roles.clock].into_iter().flatten().filter(is_readable).collect();

        // Each candidate, and whether it is an input whatever it predicts.
        let mut candidates: Vec<_> = roles.inputs.iter().map(|&column| (column, true)).collect();
        let mut left_out = Vec::new();
        for &column in free.iter().filter(|_| is_open) {
            let is_stated = roles.categories.contains(&column)
                || (!self.is_independent && roles.required.contains(&column));
            match self.scales[column] {
                _ if matches!(self.timings[column], Timing::After | Timing::LikelyAfter) => {
                    left_out.push((column, Reason::Later))
                }
                Scale::Constant
                    if table.kind(column).is_numeric()
                        && !table.sheet.of_folders.contains(&column)
                        && !is_identifier(&words(table.name(column))) =>
                {
                    candidates.push((column, true))
                }
                Scale::Constant => left_out.push((column, Reason::Empty)),
                Scale::Counter | Scale::Unique => left_out.push((column, Reason::Identifier)),
                Scale::Amount | Scale::Category => candidates
                    .push((column, is_stated || !(self.is_sparse(column) || self.sampled.contains(&column)))),
                Scale::ManyLabels | Scale::Date => candidates.push((column, is_stated)),
            }
        }
        candidates.extend(calendar.iter().filter(|_| is_open).map(|&column| (column, false)));
        let is_before =
            |column: usize| self.timings[column] == Timing::Before || roles.known.contains(&column);
        // Ids come last, since they also predict all that the other inputs say of their owner.
        candidates.sort_by_key(|&(column, must)| {
            (
                !must && (self.scales[column] == Scale::ManyLabels || self.sampled.contains(&column)),
                !is_before(column),
                !must,
            )
        });
        let mut known = None;
        for (column, must) in candidates {
            let is_asked = asks && !is_before(column) && !roles.allowed.contains(&column);
            let known = is_asked.then(|| &*known.get_or_insert_with(|| self.screen.clone()));
            let reason =
                self.take(column, roles, must, known).err().filter(|_| !self.sampled.contains(&column));
            left_out.extend(reason.filter(|_| !calendar.contains(&column)).map(|reason| (column, reason)));
        }
        let mut places: Vec<_> = (0..taken.len()).collect();
        if !is_open {
            roles.inputs.iter().enumerate().for_each(|(place, &column)| places[column] = place);
        }
        self.terms.inputs.sort_by_key(|term| places[term.column]);

        let is_adjusted = !is_open && roles.next.is_empty() && self.is_independent;
        for &column in free.iter().filter(|&&column| is_adjusted && self.timings[column] == Timing::Before) {
            for (term, groups) in self.confounders(column, roles) {
                self.screen.add(&groups);
                self.terms.covariates.push(term);
            }
        }
        for &column in free.iter().filter(|_| asks) {
            let timing = self.timings[column];
            if timing == Timing::LikelyAfter || (timing == Timing::Unknown && is_adjusted) {
                let unsettled = self
                    .confounders(column, roles)
                    .into_iter()
                    .filter(|(_, groups)| self.contradicts(groups) != Some(true));
                self.terms.left_out.extend(unsettled.map(|(term, _)| term).collect::<Vec<_>>());
            }
        }
        left_out.sort_by_key(|(column, _)| *column);
        if is_guessed {
            roles.inputs = self.terms.inputs.iter().map(|term| term.column).collect();
            roles.inputs.dedup();
            roles.guessed.push((OBS, roles.inputs.clone()));
        }
        let is_unread = |&mut (column, reason): &mut (usize, Reason)| {
            reason == Reason::Identifier && self.text_confounds(column, roles)
        };
        let unread: Vec<_> = left_out.extract_if(.., is_unread).take(3).collect();
        findings.extend(unread.iter().filter_map(|&(column, _)| self.refuse_text(column, roles)));
        if self.is_independent && !self.config.judges {
            let mut known = [&calendar[..], &roles.inputs, if is_open { &free } else { &[] }].concat();
            known.sort_unstable();
            known.dedup();
            findings.extend(self.refuse_interval(&known));
        }
        findings.extend(self.is_static.then(|| self.refuse_guessed_episodes(roles)).flatten());
        findings.extend((is_adjusted && !asks).then(|| self.warn_of_unstated(&free, roles)).flatten());
        roles.left_out = left_out;
        findings.extend(self.cautions(roles));
        self.terms
    }

    /// A warning about the confounders that stated inputs leave out, and that may be results.
    fn warn_of_unstated(&self, columns: &[usize], roles: &Roles) -> Option<Finding> {
        let confounds = |&column: &usize| match (self.scales[column], self.timings[column]) {
            (Scale::Unique, Timing::Before | Timing::Unknown) => self.text_confounds(column, roles),
            (_, timing) => timing == Timing::Unknown && !self.confounders(column, roles).is_empty(),
        };
        let found: Vec<_> = columns.iter().copied().filter(confounds).collect();
        (!found.is_empty()).then(|| Finding::warning(format!(
            "these columns predict both the action and the reward: {}. Since {OBS} leaves them out, the verdict takes them as recorded after the decision.",
            list_names(&self.table.names(&found))
        )))
    }

    /// What is doubtful about the inputs.
    fn cautions(&self, roles: &Roles) -> Vec<Finding> {
        let (table, values) = (self.table, &self.excerpt.columns);
        let inputs = || roles.inputs.iter().copied().filter(|_| !self.config.judges && roles.next.is_empty());
        let is_result = |column: &usize| match self.timings[*column] {
            Timing::LikelyAfter => roles.known.contains(column),
            timing => timing == Timing::After,
        };
        let (results, stated): (Vec<_>, _) =
            (inputs().filter(is_result).collect(), if self.config.obs.is_empty() { KNOWN } else { OBS });
        // It may be the set-point as measured, or all that a simple controller uses. So it stays in.
        let copies_action = |&column: &usize| {
            let is_close = |&action: &usize| {
                let are_amounts = [column, action].map(|column| table.kind(column)) == [Kind::Number; 2]
                    && table.columns[action].distinct > 2;
                (are_amounts && follows(&values[column], &values[action]))
                    || is_function_of(&values[column], &values[action])
            };
            !roles.allowed.contains(&column) && roles.actions.iter().take(COMPARED).any(is_close)
        };
        let copies: Vec<_> = inputs().filter(copies_action).collect();
        let mut adjusted: Vec<_> = self.terms.covariates.iter().map(|term| term.column).collect();
        adjusted.dedup();
        let names = |columns: &[usize]| (!columns.is_empty()).then(|| list_names(&table.names(columns)));
        [
            names(&results).map(|names| Finding::warning(format!("these inputs look recorded after the decision: {names}. If they were, the verdict is worthless; leave them out of {stated}."))),
            names(&copies).map(|names| Finding::warning(format!("these inputs all but copy an action: {names}. If they are measured after it is set, the policy only repeats them; name the inputs with {OBS}."))),
            names(&adjusted).map(|names| Finding::note(format!("these columns are no inputs, but predict both the action and the reward, so learning and the verdict adjust for them: {names}."))),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
