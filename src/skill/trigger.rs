//! Shortens a trigger so that the words which tell skills apart survive.

use crate::base::text::shorten;

/// Openings that every trigger could have. Each group is optional, and they come in this order.
const FILLER: [&[&str]; 5] = [
    &["you must ", "always ", "must "],
    &[
        "this skill should be used ",
        "use this skill ",
        "use this ",
        "use it ",
        "use ",
        "this skill ",
    ],
    &["proactively ", "only "],
    &["whenever ", "when ", "for ", "if ", "to ", "any time "],
    &[
        "the user asks to ",
        "the user wants to ",
        "the user asks for ",
        "the user needs to ",
        "a user asks to ",
        "user asks to ",
        "user wants to ",
        "users need to ",
        "asked to ",
        "you need to ",
        "the user ",
        "you are ",
        "you ",
    ],
];

/// At most `limit` characters of a one-line trigger. Whole if it fits; otherwise without its
/// stock opening, and cut at a word.
pub fn fit(trigger: &str, limit: usize) -> String {
    if trigger.chars().nth(limit).is_none() {
        return trigger.to_owned();
    }
    let lean = without_filler(trigger);
    let cut = shorten(lean, limit);
    // A whole sentence says more than the same and three words of the next.
    match cut.rfind(". ") {
        Some(end) if cut.len() != lean.len() && end > cut.len() * 2 / 3 => cut[..=end].to_owned(),
        _ => cut.into_owned(),
    }
}

fn without_filler(trigger: &str) -> &str {
    let mut rest = trigger;
    for openings in FILLER {
        let starts = |opening: &&&str| {
            rest.get(..opening.len()).is_some_and(|s| s.eq_ignore_ascii_case(opening))
        };
        rest = openings.iter().find(starts).map_or(rest, |opening| &rest[opening.len()..]);
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn the_stock_opening_goes_first() {
        let trigger = "This skill should be used when the user asks to plan a bed, sow or water";
        assert_eq!(fit(trigger, 100), trigger);
        assert_eq!(fit(trigger, 30), "plan a bed, sow or water");
        assert_eq!(fit(trigger, 16), "plan a bed, sow…");
        assert_eq!(
            fit("Plans a vegetable bed. Use when sowing starts", 28),
            "Plans a vegetable bed."
        );
    }
}
