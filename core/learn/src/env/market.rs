//! Buyers and sellers who trade 0, 1 or 2 lots a step, at a price that their own demand moves.
//!
//! Each has a worth of its own for a lot, which drifts. Every second trader joins after the first eighth of
//! the episode, and every third leaves for good before the last quarter.

use offbeat_policy::checkpoint::Checkpoint;
use offbeat_policy::error::{Result, require};
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;
use serde::{Deserialize, Serialize};

use super::builtin::COPIES;
use super::{Agent, Command, EnvSpec, Environment, Part, SubEnv};

const MAX_TRADERS: usize = 500;
const USUAL_PRICE: f64 = 100.0;
/// Of the price and of each worth: the usual spread, and the share of a departure that lasts a step.
const SPREAD: f64 = 5.0;
const MEMORY: f64 = 0.9;
/// How far the price moves when the traders want one more lot each.
const IMPACT: f64 = 4.0;
/// The fee is this times the square of the lots.
const FEE: f64 = 2.0;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MarketConfig {
    buyers: usize,
    sellers: usize,
    pub time_limit: Option<usize>,
}

impl Default for MarketConfig {
    fn default() -> Self {
        Self { buyers: 2, sellers: 2, time_limit: None }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct MarketState {
    random: Random,
    steps: usize,
    /// Both as departures from the usual price.
    price: f64,
    worths: Vec<f64>,
}

pub struct Market {
    env_spec: EnvSpec,
    buyers: usize,
    length: usize,
    markets: Vec<MarketState>,
}

fn drift(value: f64, random: &mut Random) -> f64 {
    MEMORY * value + SPREAD * (1.0 - MEMORY * MEMORY).sqrt() * random.normal()
}

impl Market {
    pub fn new(MarketConfig { buyers, sellers, time_limit }: MarketConfig) -> Result<Self> {
        for (key, traders) in [("env.config.buyers", buyers), ("env.config.sellers", sellers)] {
            require((1..=MAX_TRADERS).contains(&traders), key, format!("must be from 1 to {MAX_TRADERS}."))?;
        }
        let agent = |name| Agent {
            name,
            ..Agent::only(
                ["price", "side", "worth"].map(|name| Part::new(name, 1)).to_vec(),
                ActionSpace::discrete(vec![0, 1, 2]),
            )
        };
        let names =
            (0..buyers).map(|at| format!("buyer_{at}")).chain((0..sellers).map(|at| format!("seller_{at}")));
        let length = time_limit.unwrap_or(64);
        let env_spec =
            EnvSpec { agents: names.map(agent).collect(), copies: COPIES, time_limit: Some(length) };
        Ok(Self { env_spec, buyers, length, markets: Vec::new() })
    }

    /// 1 for a buyer, and -1 for a seller.
    fn side(&self, trader: usize) -> f64 {
        if trader < self.buyers { 1.0 } else { -1.0 }
    }

    /// The steps at which a trader joins and leaves.
    fn active_steps(&self, trader: usize) -> (usize, usize) {
        (trader % 2 * (self.length / 8), self.length - usize::from(trader % 3 == 2) * (self.length / 4))
    }

    /// Gives each trader's profit.
    fn trade(&self, market: &mut MarketState, sub_env: &mut SubEnv) -> Vec<f64> {
        let bought = sub_env.by_agent.iter().filter(|agent_step| agent_step.acts()).zip(&sub_env.actions);
        let bought: Vec<_> =
            bought.map(|(agent_step, lots)| (agent_step.agent, self.side(agent_step.agent) * lots)).collect();
        let moved = IMPACT * bought.iter().map(|(_, lots)| lots).sum::<f64>() / market.worths.len() as f64;
        let (price, mut profits) = (market.price + moved, vec![0.0; market.worths.len()]);
        for &(trader, lots) in &bought {
            profits[trader] = lots * (market.worths[trader] - price) - FEE * lots * lots;
        }
        market.price = drift(market.price + 0.2 * moved, &mut market.random);
        market.worths.iter_mut().for_each(|worth| *worth = drift(*worth, &mut market.random));
        market.steps += 1;
        sub_env.begin();
        sub_env.info.push(("lots".into(), bought.iter().map(|(_, lots)| lots.abs()).sum()));
        profits
    }
}

impl Environment for Market {
    fn env_spec(&self) -> &EnvSpec {
        &self.env_spec
    }

    fn save_or_load(&mut self, checkpoint: &mut Checkpoint) -> Result<bool> {
        checkpoint.value("markets", &mut self.markets).map(|()| true)
    }

    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()> {
        let traders = self.env_spec.agents.len();
        let open = |seed| {
            let mut random = Random::new(seed, "world");
            let worths = (0..traders).map(|_| SPREAD * random.normal()).collect();
            MarketState { price: SPREAD * random.normal(), worths, steps: 0, random }
        };
        let mut markets = std::mem::take(&mut self.markets);
        markets.resize_with(sub_envs.len(), || open(0));
        for (sub_env, market) in sub_envs.iter_mut().zip(&mut markets) {
            let profits = match sub_env.command {
                Command::Wait => continue,
                Command::Reset(seed) => {
                    *market = open(seed);
                    sub_env.begin();
                    vec![0.0; traders]
                }
                Command::Step => self.trade(market, sub_env),
            };
            sub_env.over = market.steps == self.length;
            for (trader, profit) in profits.into_iter().enumerate() {
                let (joins, leaves) = self.active_steps(trader);
                if (joins..=leaves).contains(&market.steps) {
                    let obs =
                        [USUAL_PRICE + market.price, self.side(trader), USUAL_PRICE + market.worths[trader]];
                    sub_env.push(
                        trader,
                        &obs,
                        profit,
                        [market.steps == leaves && !sub_env.over, sub_env.over],
                    );
                }
            }
        }
        self.markets = markets;
        Ok(())
    }
}
