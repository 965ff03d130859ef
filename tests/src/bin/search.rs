//! Serves `tests/python/search.py`, a JSON line for a line: `[function, shares]` gives a test function's value, and
//! `[function, sampler, trials, seed]` the least that a study finds. It first lists the functions.

use offbeat_tests::search::{FUNCTIONS, minimise, value};
use serde_json::{from_str, json};

fn main() {
    println!("{}", json!(FUNCTIONS));
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let found = from_str(&line).map(|(function, shares): (&str, Vec<f64>)| value(function, &shares));
        let found = found.or_else(|_| {
            from_str(&line).map(|(function, sampler, trials, seed)| minimise(function, sampler, trials, seed))
        });
        println!("{}", json!(found.unwrap()));
    }
}
