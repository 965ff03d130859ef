//! Tables as a shop and a plant would keep them, from worlds whose best decisions are known.

use std::fmt::Write;

use offbeat_policy::random::Random;

pub const OFFERS: [&str; 3] = ["none", "voucher", "free shipping"];
pub const SEGMENTS: [&str; 3] = ["Gold", "Silver", "Crème"];

/// An offer costs 8 of a sale's 40. Only a voucher moves Gold, and only free shipping moves Silver.
fn chance(segment: &str, offer: &str) -> f64 {
    if [("Gold", "voucher"), ("Silver", "free shipping")].contains(&(segment, offer)) { 0.8 } else { 0.3 }
}

/// Offers at random, one in each row, on days in no order. A fifth of the customers may get no voucher.
pub fn offers(rows: usize, seed: u64) -> String {
    let mut random = Random::new(seed, "offers");
    let mut text = "customer,date,segment,spend,allowed_voucher,offer,bought,profit\n".to_owned();
    for _ in 0..rows {
        let (segment, allowed) = (SEGMENTS[random.below(3)], random.below(5) > 0);
        let offer = OFFERS[if allowed { random.below(3) } else { 2 * random.below(2) }];
        let bought = random.uniform(0.0, 1.0) < chance(segment, offer);
        let profit =
            if bought { (if offer == "none" { 40.0 } else { 32.0 }) + 3.0 * random.normal() } else { 0.0 };
        let [customer, month, day] = [rows / 2, 12, 28].map(|count| 1 + random.below(count));
        let (spend, [allowed, bought]) =
            (random.uniform(10.0, 3000.0), [allowed, bought].map(|is| if is { "yes" } else { "no" }));
        let _ = writeln!(
            text,
            "C{customer:05},2024-{month:02}-{day:02},{segment},{spend:.2},{allowed},{offer},{bought},{profit:.2}"
        );
    }
    text
}

/// Runs of 50 steps, five minutes apart, one a day. Two set-points each push one sensor, and the yield is
/// greatest with the pressure at 12,000 and the concentration at 0.02. The operators hardly correct.
pub fn plant(runs: usize, seed: u64) -> String {
    let mut random = Random::new(seed, "plant");
    let mut text = "timestamp,run,pressure,conc,feed_sp,steam_sp,yield\n".to_owned();
    for run in 0..runs {
        let mut state = [random.normal(), random.normal()];
        for step in 0..50 {
            let push = state.map(|state| (0.6 * random.normal() - 0.1 * state).clamp(-3.0, 3.0));
            let time = format!(
                "2024-{:02}-{:02} {:02}:{:02}:00",
                1 + run / 28,
                1 + run % 28,
                6 + step / 12,
                step % 12 * 5
            );
            let (pressure, conc, feed, steam) =
                (12e3 + 300.0 * state[0], 0.02 + 1e-3 * state[1], 5.0 + push[0], 100.0 + 20.0 * push[1]);
            state = [0, 1].map(|at| 0.9 * state[at] + 0.4 * push[at] + 0.1 * random.normal());
            let earned = 90.0 - state[0].powi(2) - state[1].powi(2);
            let _ = writeln!(text, "{time},R{run},{pressure:.1},{conc:.6},{feed:.3},{steam:.2},{earned:.3}");
        }
    }
    text
}

/// The cells of a table that has no quotes.
pub fn cells(table: &str) -> Vec<Vec<&str>> {
    table.lines().map(|line| line.split(',').collect()).collect()
}

/// The table with each cell under the header changed, given its row from 2 and its column's name.
pub fn changed(table: &str, separator: &str, change: impl Fn(usize, &str, &str) -> String) -> String {
    let rows = cells(table);
    let line = |(at, row): (usize, &Vec<&str>)| {
        let cell = |(name, cell): (&&str, &&str)| {
            if at == 0 { (*cell).to_owned() } else { change(at + 1, name, cell) }
        };
        rows[0].iter().zip(row).map(cell).collect::<Vec<_>>().join(separator) + "\n"
    };
    rows.iter().enumerate().map(line).collect()
}

/// The table with only the columns `names`, in that order.
pub fn only(table: &str, names: &[&str]) -> String {
    let rows = cells(table);
    let places: Vec<_> = names.iter().filter_map(|name| rows[0].iter().position(|own| own == name)).collect();
    rows.iter().map(|row| places.iter().map(|&at| row[at]).collect::<Vec<_>>().join(",") + "\n").collect()
}

pub fn shuffled(table: &str, seed: u64) -> String {
    let (mut lines, mut random): (Vec<_>, _) = (table.lines().collect(), Random::new(seed, "shuffle"));
    lines[1..].sort_by_cached_key(|_| random.seed());
    lines.join("\n")
}

/// A table of `rows` lines under a header. Each is made from its number and some randomness.
pub fn generated(
    header: &str,
    rows: usize,
    seed: u64,
    mut line: impl FnMut(usize, &mut Random) -> String,
) -> String {
    let mut random = Random::new(seed, "table");
    (0..rows).fold(format!("{header}\n"), |text, at| text + &line(at, &mut random) + "\n")
}

/// A day of 2024, in months of 28 days.
pub fn day(number: usize) -> String {
    format!("2024-{:02}-{:02}", 1 + number / 28 % 12, 1 + number % 28)
}

/// A voucher always loses 2, but goes mostly to good customers, who earn 8 more. `cause` gives a row's cell of the
/// column `name`, and whether that makes it a good customer.
pub fn confounded(name: &str, rows: usize, cause: impl Fn(&mut Random) -> (String, bool)) -> String {
    generated(&format!("age,{name},offer,profit"), rows, 1, |_, random| {
        let (cell, is_good) = cause(random);
        let is_offered = random.uniform(0.0, 1.0) < if is_good { 0.8 } else { 0.2 };
        let profit = 10.0 + 8.0 * f64::from(is_good) - 2.0 * f64::from(is_offered) + 2.0 * random.normal();
        format!(
            "{},{cell},{},{profit:.2}",
            18 + random.below(60),
            ["nothing", "voucher"][usize::from(is_offered)]
        )
    })
}
