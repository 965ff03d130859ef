//! What a comparison of what was done holds beside the figures of any verdict, and its reasons.

use std::fmt;

use offbeat_policy::stats::Interval;
use offbeat_policy::text::{count, interval, list_names, number, percent, signed};
use offbeat_policy::wording::IGNORE;
use serde::Serialize;

use super::observations::Unit;

/// Each arm needs so many units.
pub const LEAST_UNITS: usize = 4;
/// Advice that was followed less often than this gets a caution.
const FOLLOWED: f64 = 0.9;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// It is false for one of before and after.
    pub is_randomised: bool,
    pub unit: Unit,
    /// Those of the control arm, and of the policy's.
    pub units: [usize; 2],
    pub rows: [usize; 2],
    /// The share of the policy's advice that was followed, if that is known.
    pub followed: Option<f64>,
    /// The gain that the policy's own run found, in the unit of this one.
    pub promised: Option<Interval>,
    /// How many features the rewards were adjusted by.
    pub adjusted_by: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ComparisonReason {
    Found {
        gain: Interval,
        per: &'static str,
    },
    TooFew {
        unit: Unit,
        units: [usize; 2],
    },
    /// The share of the policy's arm, and the one that it should have had.
    Split {
        found: f64,
        expected: f64,
        is_stated: bool,
    },
    /// These differ between the arms, and were known before.
    Unbalanced {
        names: Vec<String>,
    },
    /// These differ between the arms, and may be results.
    NotAdjusted {
        names: Vec<String>,
    },
    Followed {
        share: f64,
    },
    FollowedUnknown,
    Promised {
        promised: Interval,
        gain: Interval,
    },
    BeforeAndAfter,
    EarlyLooks,
}

impl Comparison {
    pub fn basis(&self) -> String {
        let [control, policy] = [0, 1].map(|arm| match self.unit {
            Unit::Decision => count(self.rows[arm], "decision"),
            unit => format!("{} ({})", count(self.units[arm], unit.noun()), count(self.rows[arm], "row")),
        });
        let adjusted = if self.adjusted_by > 0 { ", adjusted by the inputs" } else { "" };
        let settling = if self.is_randomised && self.unit == Unit::Block {
            " Each block's first rows are left out, while the process settles."
        } else {
            ""
        };
        format!("Measured on {policy} with the policy and {control} without it{adjusted}.{settling}")
    }
}

impl fmt::Display for ComparisonReason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found { gain, per } if gain.low > 0.0 => write!(out, "With 95% confidence it earned at least {} more per {per}.", number(gain.low)),
            Self::Found { gain, per } if gain.high < 0.0 => write!(out, "With 95% confidence it earned at least {} less per {per}.", number(-gain.high)),
            Self::Found { gain, per } => write!(out, "So far, anything from a loss of {} to a gain of {} per {per} fits.", number(-gain.low), number(gain.high)),
            Self::TooFew { unit, units: [control, policy] } => write!(
                out,
                "There are {} with the policy and {control} without it. That is too few for an interval, or their rewards do not vary. Go on, to at least {LEAST_UNITS} of each.",
                count(*policy, unit.noun())
            ),
            Self::Split { found, expected, is_stated } => write!(
                out,
                "The policy's arm has {:.1}% of the trial, which chance does not explain if it was to have {}. Rows of one arm may be missing, and that can bias the gain. Find them{}.",
                100.0 * found,
                percent(*expected),
                if *is_stated { "" } else { ", or state the share that was planned" }
            ),
            Self::Unbalanced { names } => write!(
                out,
                "The arms differ in {} by more than chance, so they were not assigned at random. If those were recorded after the assignment, leave them out with {IGNORE}.",
                list_names(names)
            ),
            Self::NotAdjusted { names } => write!(
                out,
                "The arms differ in {}, which are taken as results of the policy. If they were known before, the arms were not assigned at random.",
                list_names(names)
            ),
            Self::Followed { share } if *share >= FOLLOWED => write!(out, "The advice was followed in {} of the policy's rows.", percent(*share)),
            Self::Followed { share } => write!(
                out,
                "The advice was followed in only {} of the policy's rows. The gain is that of giving the advice, and following it may earn more.",
                percent(*share)
            ),
            Self::FollowedUnknown => out.write_str("Whether the advice was followed is not known. Give the policy, or keep the columns of its advice in the log."),
            Self::Promised { promised, gain } => {
                let word = match () {
                    () if gain.high < promised.low => "falls short of",
                    () if gain.low > promised.high => "is more than",
                    () => "agrees with",
                };
                write!(out, "That {word} the {} that the policy's own run promised.", interval(promised, signed))
            }
            Self::BeforeAndAfter => out.write_str(
                "This assumes that nothing else changed between the two logs: no season, price, wear or other project. Only a trial with arms assigned at random rules that out. The interval is for one look.",
            ),
            Self::EarlyLooks => out.write_str("The interval holds however often you look, so you may stop as soon as it is clear."),
        }
    }
}
