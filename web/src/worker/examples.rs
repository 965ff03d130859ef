//! The made-up logs that the first screen offers.

use offbeat_core::Result;
use offbeat_policy::random::Random;

use crate::protocol::{Example, LogFile, blob_of};

/// A voucher pays with students, and a call with those who spend much. The shop mostly sends nothing.
fn campaign(random: &mut Random) -> String {
    let mut table = String::from("customer_id,segment,spend,months_since_order,offer,profit\n");
    for customer in 1001..7001 {
        let segment = ["Student", "Family", "Retired"][random.below(3)];
        let (spend, months) = (random.uniform(20.0, 400.0), random.below(12));
        let voucher = ("voucher", if segment == "Student" { 16.0 } else { 7.0 });
        let (offer, worth) =
            [("nothing", 10.0), ("nothing", 10.0), voucher, ("call", 2.0 + spend / 25.0)][random.below(4)];
        let profit = worth - 0.2 * months as f64 + 4.0 * random.normal();
        table += &format!("{customer},{segment},{spend:.2},{months},{offer},{profit:.2}\n");
    }
    table
}

/// A dryer, with a row every ten minutes. More feed pays if there is heat to dry it. The operators hold their
/// set-points for two to four hours.
fn plant(random: &mut Random) -> String {
    let mut table =
        String::from("timestamp,air_sp,feed_sp,air_temp,feed_rate,inlet_moisture,moisture,profit\n");
    let (mut air, mut feed, mut inlet, mut moisture) = (170.0, 12.0, 30.0, 8.0);
    let (mut air_sp, mut feed_sp, mut due) = (170.0, 12.0, 0);
    for step in 0..62 * 144 {
        if step == due {
            (air_sp, feed_sp) = (140.0 + inlet + 6.0 * random.normal(), 12.0 + random.normal());
            due += 12 + random.below(13);
        }
        let profit = 40.0 * feed - 1.5 * (air - 100.0) + 5.0 * random.normal();
        let (day, minute) = (step / 144, 10 * (step % 144));
        table += &format!(
            "2025-{:02}-{:02} {:02}:{:02},{air_sp:.1},{feed_sp:.2},{air:.1},{feed:.2},{inlet:.2},{moisture:.2},{profit:.1}\n",
            7 + day / 31,
            1 + day % 31,
            minute / 60,
            minute % 60
        );
        air += 0.3 * (air_sp - air) + 0.2 * random.normal();
        feed += 0.6 * (feed_sp - feed) + 0.03 * random.normal();
        inlet += 0.005 * (30.0 - inlet) + 0.15 * random.normal();
        moisture +=
            0.3 * (8.0 - 0.12 * (air - 170.0) + 0.5 * (feed - 12.0) + 0.2 * (inlet - 30.0) - moisture);
        moisture += 0.03 * random.normal();
    }
    table
}

pub fn log(example: Example) -> Result<LogFile> {
    let random = &mut Random::new(0, "example");
    let (name, text) = match example {
        Example::Campaign => ("campaign-example.csv".into(), campaign(random)),
        Example::Plant => ("plant-example.csv".into(), plant(random)),
        Example::Simulated(demo) => (format!("{}-example.json", demo.name()), demo.log(0)?),
    };
    Ok(LogFile { name, blob: blob_of(text.as_bytes()) })
}
