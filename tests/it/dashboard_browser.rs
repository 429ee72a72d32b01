//! The dashboard as a person uses it. `.ci/run` runs this.

use serde_json::json;

use crate::dashboard::{MARKUP, shop, verify};

#[test]
#[ignore = "needs Chromium"]
fn a_person_searches_filters_and_edits() {
    let user = shop();
    let (site, browser) = (user.site(&["spec", "dashboard"]), user.browser());
    verify(&site, "cart/1.1", "PASSED");
    browser.open(&site.url);
    browser.sees(".big", &["33%"]);

    // Evidence that arrives meanwhile shows without a reload.
    verify(&site, "cart/1.2", "FAILED");
    browser.sees(".card .badge", &["Failing", "Untested"]);

    browser.fill("[type=search]", "reload");
    browser.sees(".item .id", &["cart/1.1"]);
    browser.fill("[type=search]", "");
    browser.click("label:has([value=FAILING])");
    browser.sees(".item .id", &["cart/1", "cart/1.2"]);
    browser.sees(".card .badge", &["Failing"]);

    browser.click(".card");
    browser.click("[data-id='cart/1.1'] summary");
    browser.sees(".events .text", &["<b>nightly</b>"]);
    browser.click("[data-id='cart/1.1'] button");
    browser.fill("textarea", "The cart SHALL last a week");
    browser.click(".item .primary");
    browser.sees("[data-id='cart/1.1'] > .stack > .text", &["The cart SHALL last a week"]);
    browser.sees(".item .badge", &["Failing", "Stale", "Failing"]);
    browser.sees(".big", &["0%"]);

    browser.click("[data-id='cart/1'] button");
    browser.fill("[name=title]", "Lasting");
    browser.click(".item option[value=PARTIAL]");
    browser.click(".item .primary");
    browser.sees(".item h3", &["Lasting"]);
    browser.sees("#heading .badge", &["Partial"]);
    assert_eq!(site.get("/api/specs/cart/1")["spec"]["override_status"], "PARTIAL");

    browser.click("#heading summary");
    browser.fill("[name=name]", "Basket");
    browser.click("#heading .primary");
    browser.sees("h1", &["Basket"]);
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn markup_stays_text_behind_a_token() {
    let user = shop();
    let (site, browser) = (user.site(&["spec", "dashboard", "--token", "sesame"]), user.browser());
    browser.open(&format!("{}/features/login?token=sesame", site.url));
    browser.sees("[data-id='login/1.1'] .text", &[MARKUP]);
    browser.click("[data-id='login/1.1'] button");
    browser.sees("textarea", &[MARKUP]);
    browser.fill("[name=title]", "\"><img src=x>");
    browser.click(".item .primary");
    browser.sees("[data-id='login/1.1'] :is(h3, .text)", &["\"><img src=x>", MARKUP]);
    browser.sees("main img", &[]);
    assert_eq!(browser.errors(), json!([]));
}
