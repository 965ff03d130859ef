//! Observation columns that say which choices were allowed at each step.

use offbeat_policy::space::{ActionSpace, list_names};
use offbeat_policy::text::count;
use offbeat_policy::wording::{ALLOWED, IGNORE};

use super::config::DataConfig;
use super::finding::{Finding, Tally};
use super::view::View;

/// The key of a Dict observation under which RLlib's environments give their mask.
pub const USUAL_KEY: &str = "action_mask";

/// Each code with its column among `columns`, which are those of `names` that hold the flags.
pub fn resolve(
    view: View,
    (columns, names): (&[usize], &[String]),
    actions: &ActionSpace,
    config: &DataConfig,
    findings: &mut Vec<Finding>,
) -> Vec<(i64, usize)> {
    if columns.is_empty() {
        return Vec::new();
    }
    let listed = list_names(&columns.iter().map(|&column| &names[column]).collect::<Vec<_>>());
    let codes = match codes(columns.len(), actions, config) {
        Ok(codes) => codes,
        Err(problem) if config.allowed.is_empty() => {
            findings
                .push(Finding::warning(format!("{listed} were read as ordinary inputs, since {problem}.")));
            return Vec::new();
        }
        Err(problem) => {
            findings.push(Finding::error(format!(
                "{listed} cannot say which choices were allowed, since {problem}. Give {ALLOWED} one column for each choice; in a table, some will do if each is named after its choice, as in `allowed_voucher`."
            )));
            return Vec::new();
        }
    };
    if config.allowed.is_empty() {
        findings.push(Finding::note(format!(
            "`{USUAL_KEY}` was read as the allowed choices. If it is something else, leave it out with {IGNORE}."
        )));
    }
    let allowed: Vec<_> = codes.into_iter().zip(columns.iter().copied()).collect();
    let (mut odd, mut broken) = (Tally::default(), Tally::default());
    let places: Vec<_> =
        actions.columns().enumerate().filter(|(_, is_code)| *is_code).map(|(place, _)| place).collect();
    for step in view.steps() {
        let made = || {
            places
                .iter()
                .enumerate()
                .map(|(at, place)| ActionSpace::flag_of(view.action(step)[*place] as i64, at, places.len()))
        };
        for &(code, column) in &allowed {
            let (flag, place) = (view.obs(step)[column], || view.place(step, &names[column]));
            if flag.is_finite() && flag != 0.0 && flag != 1.0 {
                odd.add(place);
            } else if flag == 0.0 && made().any(|own| own == code) {
                broken.add(place);
            }
        }
    }
    findings.extend(odd.finding(|amount| {
        Finding::error(format!(
            "says whether a choice was allowed, but is neither 0 nor 1 ({} in all). Correct it.",
            count(amount, "cell")
        ))
    }));
    findings.extend(broken.finding(|amount| {
        Finding::error(format!("forbids the choice that was made ({} in all). Correct the log, or give {ALLOWED} its columns in ascending order of code.", count(amount, "step")))
    }));
    allowed
}

/// The code that each of `flags` columns is about. Several choices have theirs one after another.
fn codes(flags: usize, actions: &ActionSpace, config: &DataConfig) -> Result<Vec<i64>, String> {
    let mut logged = actions.code_tables();
    if logged.is_empty() {
        return Err("the action holds no choice".into());
    } else if config.inherited_codes.len() == flags {
        return Ok(config.inherited_codes.clone());
    }
    for codes in &mut logged {
        codes.sort_unstable();
        codes.dedup();
    }
    let size = logged.iter().map(Vec::len).sum();
    if size != flags {
        // The flags then go by the codes' places from 0. Only a single choice is known to have all that are left.
        let own = |codes: &Vec<i64>| {
            let last = if logged.len() == 1 { flags as i64 - 1 } else { *codes.last()? };
            (last < flags as i64 && codes.iter().all(|code| (0..=last).contains(code)))
                .then(|| (0..=last).collect())
        };
        let all = logged.iter().map(own).collect::<Option<Vec<Vec<_>>>>();
        logged = all
            .filter(|all| all.iter().map(Vec::len).sum::<usize>() == flags)
            .ok_or_else(|| format!("the log has {} for {}", count(size, "choice"), count(flags, "flag")))?;
    }
    let choices = logged.len();
    let own = |(at, codes): (usize, Vec<i64>)| {
        codes.into_iter().map(move |code| ActionSpace::flag_of(code, at, choices))
    };
    Ok(logged.into_iter().enumerate().flat_map(own).collect())
}
