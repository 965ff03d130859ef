//! Tells real endings from time limits.

use std::sync::Arc;

use offbeat_policy::error::{Result, require};
use offbeat_policy::text::count;
use offbeat_policy::wording::{CUT_OFF_ENDINGS, REAL_ENDINGS, TIME_LIMIT, TRUNCATED};

use super::episode::{Ending, Episode};
use super::episodes::Flag;
use super::finding::Finding;

/// The episodes with their endings, and the time limit if there is one. Identities are left at 0.
pub fn resolve(
    flagged: &[(usize, Flag)],
    stated: Option<usize>,
    has_final_obs: bool,
    findings: &mut Vec<Finding>,
) -> Result<(Arc<[Episode]>, Option<usize>)> {
    let longest = flagged.iter().map(|(len, _)| *len).max().unwrap_or(0);
    require(
        stated.is_none_or(|limit| limit >= longest),
        "data.time_limit",
        format!(
            "the log has an episode of {}, which is longer. Raise the limit or leave it out.",
            count(longest, "step")
        ),
    )?;
    let limit = stated.or(piles_up(flagged, longest).then_some(longest));
    let mut start = 0;
    let episodes: Arc<[_]> = flagged
        .iter()
        .map(|&(len, flag)| {
            let ending = match flag {
                Flag::Terminated | Flag::None if Some(len) == stated => Ending::Truncated,
                Flag::Done if Some(len) == limit => Ending::Truncated,
                Flag::Terminated | Flag::Done => Ending::Terminated,
                Flag::Truncated => Ending::Truncated,
                Flag::None => Ending::Incomplete,
            };
            start += len;
            Episode { start: start - len, len, ending, has_final_obs, identity: 0 }
        })
        .collect();
    explain(flagged, stated, limit, findings);
    Ok((episodes, limit))
}

/// Warns when no episode has an end flag although that matters. Says whether the log has no field
/// for one either, so that real endings cannot be told from cut-offs.
pub fn are_unknown<'a>(
    episodes: impl Iterator<Item = &'a Episode>,
    has_flags: bool,
    findings: &mut Vec<Finding>,
) -> bool {
    let lengths: Option<Vec<_>> =
        episodes.map(|episode| (episode.ending == Ending::Incomplete).then_some(episode.len)).collect();
    let Some(mut lengths) = lengths.filter(|lengths| !lengths.is_empty()) else { return false };
    lengths.sort_unstable();
    let ragged = lengths[lengths.len() / 4] * 10 < lengths[lengths.len() - 1] * 9;
    if ragged {
        findings.push(Finding::warning(
            format!("episodes differ in length, but none has an end flag, so all count as cut off. If some really ended, set `terminateds` on their last step; otherwise set `truncateds`. For a table, give {REAL_ENDINGS} or {CUT_OFF_ENDINGS}."),
        ));
    } else if lengths.len() == 1 {
        findings.push(Finding::warning(
            "the whole log is one episode. To divide it, give each run an `eps_id`, or set `terminateds` or `truncateds` on its last step.",
        ));
    }
    ragged && !has_flags
}

/// Whether far more episodes stop at the greatest length than just short of it.
fn piles_up(flagged: &[(usize, Flag)], longest: usize) -> bool {
    let near = longest.saturating_sub(1).min(3);
    let at_longest = flagged.iter().filter(|(len, _)| *len == longest).count();
    let just_short = flagged.iter().filter(|(len, _)| (longest - near..longest).contains(len)).count();
    at_longest >= 2 && at_longest * near > 2 * just_short
}

fn explain(
    flagged: &[(usize, Flag)],
    stated: Option<usize>,
    limit: Option<usize>,
    findings: &mut Vec<Finding>,
) {
    let with = |wanted: Flag| flagged.iter().filter(|(_, flag)| *flag == wanted).count();
    let at_limit =
        |wanted: Flag| flagged.iter().filter(|&&(len, flag)| flag == wanted && Some(len) == limit).count();
    let length = limit.unwrap_or(0);

    let (done, cut) = (with(Flag::Done), at_limit(Flag::Done));
    if cut > 0 {
        let rest = if done > cut {
            format!(", and as a real ending in {}", count(done - cut, "shorter episode"))
        } else {
            String::new()
        };
        findings.push(Finding::note(format!(
            "`dones` can mark real endings or time limits. It was read as a time limit in {} of {length} steps{rest}.",
            count(cut, "episode")
        )));
    } else if done > 0 {
        findings.push(Finding::note(format!(
            "`dones` can mark real endings or time limits. The lengths show no time limit, so it was read as a real ending in {}. If they are cut-offs, rename the field to `truncateds`, or for a table give it to {TRUNCATED}.",
            count(done, "episode")
        )));
    }
    let (terminated, suspect) = (with(Flag::Terminated), at_limit(Flag::Terminated));
    if stated.is_none() && suspect >= 2 && suspect > at_limit(Flag::Truncated) {
        let which = if suspect == terminated { "all".to_owned() } else { format!("{suspect} of the") };
        findings.push(Finding::warning(format!(
            "{which} {terminated} episodes that terminate do so at the same length, {length} steps, which looks like a time limit. \
             If the process would have gone on, give {}.", TIME_LIMIT.with(&[length.to_string()])
        )));
    }
    let open = with(Flag::None) - if stated.is_some() { at_limit(Flag::None) } else { 0 };
    if open > 0 {
        findings.push(Finding::note(format!(
            "{} had no end flag, and counted as cut off.",
            count(open, "episode")
        )));
    }
}

#[cfg(test)]
mod tests {
    use super::Ending::{Terminated, Truncated};
    use super::*;

    fn endings(lengths: &[usize], flag: Flag, stated: Option<usize>) -> Vec<Ending> {
        let flagged: Vec<_> = lengths.iter().map(|&len| (len, flag)).collect();
        resolve(&flagged, stated, true, &mut Vec::new())
            .unwrap()
            .0
            .iter()
            .map(|episode| episode.ending)
            .collect()
    }

    #[test]
    fn dones_is_a_time_limit_only_where_lengths_pile_up() {
        assert_eq!(endings(&[200, 137, 200], Flag::Done, None), [Truncated, Terminated, Truncated]);
        assert_eq!(endings(&[20, 26, 56], Flag::Done, None), [Terminated; 3]);
        assert_eq!(endings(&[9, 10, 10, 11, 11, 12, 12], Flag::Done, None), [Terminated; 7]);
        assert_eq!(endings(&[1, 1, 1], Flag::Done, None), [Terminated; 3]);
    }

    #[test]
    fn terminateds_is_believed_until_a_limit_is_stated() {
        assert_eq!(endings(&[50, 50], Flag::Terminated, None), [Terminated; 2]);
        assert_eq!(endings(&[50, 20], Flag::Terminated, Some(50)), [Truncated, Terminated]);
    }
}
