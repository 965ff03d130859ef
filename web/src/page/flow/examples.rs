//! What the page says of each example, and the settings that it starts with.

use offbeat_core::run::Demo;
use offbeat_web::protocol::Example;

use super::form::Values;

pub const ALL: [(&str, Example); 4] = [
    ("A campaign", Example::Campaign),
    ("A plant", Example::Plant),
    ("Balance a pole", Example::Simulated(Demo::CartPole)),
    ("Swing up a pendulum", Example::Simulated(Demo::Pendulum)),
];

/// The examples are simple enough for less work than the defaults do.
pub fn settings(example: Example) -> Values {
    let fewer_models = ("more", "evaluation.models = 5");
    let values: &[_] = match example {
        Example::Campaign => &[
            ("data.action", "offer"),
            ("data.reward", "profit"),
            ("data.rows", "independent"),
            ("data.unit", "EUR"),
            ("data.per", "10000"),
            ("data.by", "segment"),
        ],
        Example::Plant => &[
            ("data.limit", "moisture <= 9.5"),
            ("data.unit", "EUR/h"),
            ("data.per", "week"),
            ("algo", "linear"),
            ("steps", "500"),
            fewer_models,
        ],
        Example::Simulated(_) => &[("algo", "marwil"), ("steps", "2000"), fewer_models],
    };
    values.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

pub fn story(example: Example) -> &'static str {
    match example {
        Example::Campaign => {
            "A made-up shop sent each customer a voucher, a call or nothing, and noted the profit. Who should get what?"
        }
        Example::Plant => {
            "The operators of a made-up dryer set its air temperature and its feed every few hours. More feed pays, but the product must not get too moist."
        }
        Example::Simulated(Demo::CartPole) => {
            "A flawed controller pushed a cart left (0) or right (1) to keep a pole upright. It earned 1 for each step before the pole fell, up to 200."
        }
        Example::Simulated(_) => {
            "A weak, shaky controller tried to swing a pendulum up and hold it there. Each step cost more the further it hung from upright, so the best total is near 0."
        }
    }
}
