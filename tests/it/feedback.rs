//! Feedback, ratings and what they add up to.

use serde_json::json;

use crate::support::mcp::CLASSIC;
use crate::support::{User, column, mentions};

#[test]
fn feedback_sets_confidence_and_survives_a_kill() {
    let user = User::new();
    ["ash", "elm", "oak"].iter().for_each(|name| drop(user.have(name, "", "")));
    let mut mcp = user.mcp(CLASSIC);
    let mut record = |name, result| {
        let arguments = json!({ "name": name, "result": result, "comment": "Step 2 is odd" });
        mcp.call("skill_feedback", arguments)["confidence"].as_f64().unwrap()
    };
    assert!((record("elm", "success") - 0.76).abs() < 0.006);
    record("oak", "failure");
    assert!((record("oak", "failure") - 0.47).abs() < 0.006);
    mcp.refuses("skill_feedback", json!({ "name": "elm", "result": "superb" }));
    for (name, mode) in [("ash", "strict"), ("oak", "guidance")] {
        assert_eq!(mcp.call("skill_load", json!({ "name": name }))["metadata"]["mode"], mode);
    }
    drop(mcp);

    let stats = &user.json(&["stats"])["skills"];
    assert_eq!(column(stats, "name"), ["oak", "elm", "ash"]);
    assert_eq!(
        json!([stats[0]["uses"], stats[1]["uses"], stats[2]["confidence"]]),
        json!([2, 1, null])
    );
    mentions(user.text(&["stats"]), "To review\noak: ");
    mentions(user.text(&["stats", "oak"]), "failure: Step 2 is odd");
}

#[test]
fn only_the_newest_rating_counts() {
    let user = User::new();
    user.have("oak", "", "");
    user.json(&["rate", "oak", "--score", "1"]);
    user.json(&["rate", "oak", "--score", "5", "--comment", "Better now"]);
    let stats = &user.json(&["stats", "oak"])["skills"][0];
    assert!((stats["confidence"].as_f64().unwrap() - 0.8).abs() < 0.006);
    assert_eq!(json!([stats["uses"], stats["history"][0]["comment"]]), json!([2, "Better now"]));
}
