//! What the words in a column's name say about it.

/// Words, the surest first. The first group can mean nothing else.
pub const ACTIONS: [&str; 7] = [
    "action actions",
    "act decision treatment treat treated trt choice arm variant",
    "offer offered",
    "setpoint setpoints sp",
    "control command dose valve",
    "discount promotion promo coupon voucher",
    "campaign order price",
];
pub const REWARDS: [&str; 8] = [
    "reward rewards",
    "profit pnl rew",
    "payoff margin",
    "yield",
    "revenue sales",
    "outcome result score",
    "converted conversion clicked click purchased accepted",
    COSTS,
];
const COSTS: &str = "cost costs loss losses lost error errors";
pub const NUMBERING: &str = "id no nr num number index idx";
pub const PROBABILITIES: &str = "propensity pscore prob probability logp logprob";
pub const PERMISSIONS: &str = "allowed allow eligible permitted can mask";
/// A column with one of these is about the past or the plan, and so neither the decision nor its result.
pub const EARLIER: &str = "prev previous last prior past lag lifetime ytd history historical avg average mean expected forecast predicted planned target unit credit risk competitor baseline before pre initial";
/// Of those, these can also sum up what followed the decision, as `last_page` or `mean_basket` do.
const UNDATED: &str = "last avg average mean lifetime ytd target";
/// After `last`, these are about an earlier occasion.
const OCCASIONS: &str =
    "year quarter month week day days night season order purchase visit login spend spent revenue sales";
/// These name an episode, or just a group of single decisions.
pub const EPISODES_OR_GROUPS: &str = "run batch session lot";
pub const LATER: &str = "next after post";
/// What a date is about, if it lies before any decision.
pub const BEGINNINGS: &str = "birth born dob signup since joined registered hired installed";
/// No decision changes these.
const STANDING: &str = "age sex gender race ethnicity education educ married nationality language region country state city district zip postcode segment tier member membership tenure recency obs observation context covariate weekday weekend month season hour holiday weather ambient outdoor id";
const ENTITIES: &str = "customer client user account patient person subject store shop branch clinic hospital site plant machine operator doctor product item region row";

/// The words of a name in lower case, with runs of digits as words of their own.
pub fn words(name: &str) -> Vec<String> {
    let letters: Vec<_> = name.chars().collect();
    let joins = |a: &char, b: &char| {
        a.is_alphanumeric()
            && b.is_alphanumeric()
            && a.is_numeric() == b.is_numeric()
            && !(a.is_lowercase() && b.is_uppercase())
    };
    let words = letters
        .chunk_by(joins)
        .filter(|word| word[0].is_alphanumeric())
        .map(|word| String::from_iter(word).to_lowercase());
    let mut joined = words.collect::<Vec<_>>().join(" ");
    for (parts, whole) in
        [("set point", "setpoint"), ("pn l", "pnl"), ("post code", "postcode"), ("postal code", "postcode")]
    {
        joined = joined.replace(parts, whole);
    }
    joined.split_whitespace().map(str::to_owned).collect()
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

pub fn mentions(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

/// Whether a name has one of `list`, and else only words of `besides`.
pub fn means(words: &[String], list: &str, besides: &str) -> bool {
    mentions(words, list) && words.iter().all(|word| is_among(word, list) || is_among(word, besides))
}

/// The words that say what a column holds, without its unit, its number, and words such as `type`.
pub fn nouns(name: &str) -> Vec<String> {
    const FILLERS: &str = "is was the id code type kind name label group flag indicator level amount value qty quantity position opening given assigned taken chosen sent received applied logged test ab study trial experiment total pct percent mg ml kg eur usd gbp";
    let mut words = words(name.split(['(', '[']).find(|part| !part.is_empty()).unwrap_or(name));
    words.retain(|word| !is_among(word, FILLERS) && !word.starts_with(char::is_numeric));
    words
}

/// Whether it names something that people want less of.
pub fn is_cost(name: &str) -> bool {
    let nouns = nouns(name);
    mentions(&nouns, COSTS)
        && !mentions(
            &nouns,
            "saving savings saved avoided reduction neg negative minus less after profit reward weight",
        )
        && !name.starts_with('-')
}

/// Whether its numbers only tell things apart.
pub fn is_identifier(words: &[String]) -> bool {
    const CODES: &str = "id uuid guid key code zip zipcode postcode plz sku ean seq seqn serial";
    let is_joined = |word: &String| word.strip_suffix("id").is_some_and(|start| is_among(start, ENTITIES));
    match words {
        [] => false,
        [only] if is_among(only, ENTITIES) || is_joined(only) => true,
        [first, ..] if first == "id" => true,
        [.., before, last] if is_among(last, "no nr num number index idx") => {
            is_among(before, ENTITIES) || is_among(before, "order serial")
        }
        [.., last] => is_among(last, CODES),
    }
}

/// Whether it is what a program calls the rows' own numbers.
pub fn is_index(words: &[String]) -> bool {
    matches!(words, [first, ..] if first == "unnamed")
        || matches!(words, [first, second, _] if first == "index" && second == "level")
        || means(words, "index row rownames", NUMBERING)
}

/// Whether it says that the column was known before the decision.
pub fn is_known_before(words: &[String]) -> bool {
    let is_entity = means(words, ENTITIES, "no nr num number code name type");
    let is_earlier = words.iter().any(|word| is_among(word, EARLIER) && !is_among(word, UNDATED))
        || (mentions(words, "last") && mentions(words, OCCASIONS))
        || mentions(words, BEGINNINGS);
    // Statistics and machine learning number their inputs in this way.
    let is_numbered = matches!(words, [first, rest @ ..] if is_among(first, "x feature") && rest.iter().all(|word| word.starts_with(char::is_numeric)));
    // An age at some event says when that event was.
    !mentions(words, LATER)
        && (is_entity || is_earlier || is_numbered || (mentions(words, STANDING) && !mentions(words, "at")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_into_words_however_they_are_joined() {
        assert_eq!(words("TIC101.SP"), ["tic", "101", "sp"]);
        assert_eq!(words("feedSetPoint (t/h)"), ["feed", "setpoint", "t", "h"]);
        assert_eq!(words("PnL_EUR"), ["pnl", "eur"]);
        assert_eq!(nouns("Dose given (mg/kg)"), ["dose"]);
    }

    #[test]
    fn an_identifier_is_told_from_a_count() {
        let found =
            ["tier_id", "CustomerID", "userid", "store no", "Post Code", "paid", "num_items", "humid"];
        assert_eq!(
            found.map(|name| is_identifier(&words(name))),
            [true, true, true, true, true, false, false, false]
        );
    }
}
