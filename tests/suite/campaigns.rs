//! A campaign whose gains are known, and how often intervals hold them.

use offbeat_policy::random::Random;
use offbeat_tests::tables::generated;
use serde_json::Value;

use crate::harness::number;

pub const GROUPS: [&str; 3] = ["north", "south", "west"];
/// The mean of a standard normal number where it is positive, and else of 0.
pub const POSITIVE_PART: f64 = 0.398_942;

pub struct Customer {
    pub x: f64,
    pub level: f64,
    pub group: &'static str,
}

impl Customer {
    pub fn draw(random: &mut Random) -> Self {
        let [x, level] = [(); 2].map(|()| (1000.0 * random.normal()).round() / 1000.0);
        Self { x, level, group: GROUPS[random.below(3)] }
    }

    pub fn cells(&self) -> String {
        format!("{},{},{}", self.x, self.level, self.group)
    }

    /// A mail adds `x`. A call adds 0.5 in the north, and takes as much elsewhere.
    pub fn profit(&self, offer: &str, random: &mut Random) -> f64 {
        let effect = match offer {
            "mail" => self.x,
            "call" if self.group == "north" => 0.5,
            "call" => -0.5,
            _ => 0.0,
        };
        5.0 + 2.0 * self.level + effect + random.normal()
    }
}

pub const INPUTS: &str = "x1,x2,region";

/// Each row gets one of the `offers` at random.
pub fn campaign(offers: &[&str], rows: usize, seed: u64) -> String {
    generated(&format!("{INPUTS},offer,profit"), rows, seed, |_, random| {
        let (customer, offer) = (Customer::draw(random), offers[random.below(offers.len())]);
        format!("{},{offer},{:.3}", customer.cells(), customer.profit(offer, random))
    })
}

#[track_caller]
pub fn holds(interval: &Value, truth: f64) -> bool {
    (number(&interval["low"])..=number(&interval["high"])).contains(&truth)
}

#[track_caller]
pub fn width(interval: &Value) -> f64 {
    number(&interval["high"]) - number(&interval["low"])
}

/// Each of a case's claims must hold in nine of ten cases. With a true chance of 0.95, 60 cases fail that in 3% of seeds.
#[track_caller]
pub fn assert_covered<const CLAIMS: usize>(cases: u64, case: impl Fn(u64) -> [bool; CLAIMS]) {
    let all: Vec<_> = (1..=cases).map(case).collect();
    let held: [_; CLAIMS] = std::array::from_fn(|at| all.iter().filter(|own| own[at]).count() as u64);
    println!("{held:?} of {cases}");
    assert!(held.iter().all(|own| 10 * own >= 9 * cases), "{held:?} of {cases}");
}
