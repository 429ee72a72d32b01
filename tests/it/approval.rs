//! Only the user can approve a model's install.

use serde_json::{Value, json};

use crate::support::mcp::{CLASSIC, ERAS, Mcp, STATELESS, report};
use crate::support::{User, mentions};

fn able_to_ask(user: &User, era: &str) -> Mcp {
    user.server(&[]).greet(era, json!({ "elicitation": {} }))
}

fn yes() -> Value {
    json!({ "action": "accept", "content": { "approve": true } })
}

fn resume(mcp: &mut Mcp, name: &str, state: &Value, answer: Value) -> Value {
    let call = json!({
        "name": "skill_install",
        "arguments": { "name": name },
        "requestState": state,
        "inputResponses": { "approve": answer },
    });
    mcp.request("tools/call", call)
}

/// Installs docx, giving `answer` to the question.
fn answering(mcp: &mut Mcp, era: &str, answer: Value) -> Value {
    let id =
        mcp.send("tools/call", json!({ "name": "skill_install", "arguments": { "name": "docx" } }));
    let question = mcp.wait_for(|m| m.to_string().contains("elicitation/create") || m["id"] == id);
    ["Source: builtin", "Licence: ", "docx_text.py"]
        .iter()
        .for_each(|fact| mentions(&question, fact));
    if era == CLASSIC {
        mcp.line(json!({ "jsonrpc": "2.0", "id": question["id"], "result": answer }));
        return report(&mcp.reply(id)["result"]);
    }
    report(&resume(mcp, "docx", &question["result"]["requestState"], answer))
}

#[test]
fn the_user_s_answer_decides() {
    for era in ERAS {
        let user = User::new();
        let mut mcp = able_to_ask(&user, era);
        let unticked = json!({ "action": "accept", "content": { "approve": false } });
        for no in [json!({ "action": "decline" }), json!({ "action": "cancel" }), unticked] {
            assert_eq!(answering(&mut mcp, era, no)["error"], "declined");
        }
        assert!(user.installed().is_empty());
        assert_eq!(answering(&mut mcp, era, yes())["installed"], true);
        assert_eq!(user.installed(), ["docx"]);
    }
}

#[test]
fn no_argument_stands_in_for_approval() {
    for era in ERAS {
        let user = User::new();
        user.skill("oak", "", "");
        let mut mcp = user.mcp(era);
        let error = mcp.refuses("skill_install", json!({ "name": "docx" }));
        assert_eq!(error["error"], "approval_required");
        mentions(&error["hint"], "spm install docx");
        mcp.refuses("skill_install", json!({ "name": "docx", "approve": true, "yes": true }));
        assert_eq!(
            mcp.refuses("skill_install", json!({ "name": "./oak" }))["error"],
            "invalid_argument"
        );
        assert!(user.installed().is_empty());
    }
}

#[test]
fn a_forged_moved_or_replayed_answer_only_brings_the_question_back() {
    let user = User::new();
    let mut mcp = able_to_ask(&user, STATELESS);
    let asked_again = |mut result: Value| {
        assert_eq!(result["resultType"], "input_required", "{result}");
        assert!(user.installed().is_empty());
        result["requestState"].take()
    };
    let for_docx = asked_again(resume(&mut mcp, "docx", &json!("forged"), yes()));
    let for_pdf = asked_again(resume(&mut mcp, "pdf", &for_docx, yes()));
    assert_eq!(report(&resume(&mut mcp, "pdf", &for_pdf, yes()))["installed"], true);
    user.json(&["remove", "pdf"]);
    asked_again(resume(&mut mcp, "pdf", &for_pdf, yes()));
}
