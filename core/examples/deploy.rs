//! Acts on one observation: `deploy POLICY.safetensors NUMBER…`
//!
//! It needs no feature, so a program like it builds without the training stack.

use std::error::Error;

use offbeat_core::Policy;

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let file = args.next().ok_or("give a policy.safetensors, and then one number for each of its inputs")?;
    let obs = args.map(|number| number.parse()).collect::<Result<Vec<f64>, _>>()?;

    let policy = Policy::from_bytes(&std::fs::read(file)?)?;
    let action = policy.act(&obs)?;
    for column in policy.unfamiliar(&obs) {
        eprintln!("{} lies outside what the log covered", policy.obs_names()[column]);
    }
    println!("{action:?}");
    Ok(())
}
