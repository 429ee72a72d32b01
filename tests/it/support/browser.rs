//! Headless Chromium, driven over WebDriver. `chromedriver` must be on the PATH.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::{User, web};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Browser {
    driver: Child,
    client: Client,
    session: String,
}

impl User {
    pub fn browser(&self) -> Browser {
        let (driver, port) = self.start_driver();
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Browser { driver, client: web::client(), session };

        let profile = format!("--user-data-dir={}", self.root.join("chromium").display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1280,1600",
            &profile,
        ];
        // Chromium's sandbox does not start as root.
        if std::os::unix::fs::MetadataExt::uid(&self.root.metadata().unwrap()) == 0 {
            args.push("--no-sandbox");
        }
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let started =
            browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).unwrap();
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    /// Starts chromedriver, and returns it with its port. It picks a port that is free on IPv6, and
    /// exits if another test has that port on IPv4, so then it is started again.
    fn start_driver(&self) -> (Child, u16) {
        for _ in 0..10 {
            let driver =
                self.program("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
            let mut driver = driver.expect("this test needs Chromium and its chromedriver");
            let mut said = String::new();
            for line in BufReader::new(driver.stdout.as_mut().unwrap()).lines() {
                said = line.unwrap();
                if let Some((_, port)) = said.split_once("successfully on port ") {
                    return (driver, port.trim_end_matches('.').parse().unwrap());
                }
            }
            let status = driver.wait().unwrap();
            assert!(said.contains("port not available"), "chromedriver ended ({status}): {said}");
        }
        panic!("chromedriver found no free port");
    }
}

impl Browser {
    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url })).unwrap();
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Types over what a field holds.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        const SELECT_ALL_AND_DELETE: &str = "\u{e009}a\u{e000}\u{e003}";
        self.act(selector, "value", json!({ "text": format!("{SELECT_ALL_AND_DELETE}{text}") }));
    }

    /// Gives an element the keyboard's focus, and presses keys.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys }));
    }

    /// The value of a JavaScript expression in the page.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
            .unwrap()
    }

    /// Shows pages as a phone of this width does.
    pub fn narrow_to(&self, width: u32) {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": true });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Runs a command of Chromium's DevTools protocol.
    #[track_caller]
    pub fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": params })).unwrap()
    }

    /// Waits until the visible elements that match have exactly these texts.
    #[track_caller]
    pub fn sees(&self, selector: &str, texts: &[&str]) {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .filter((e) => e.checkVisibility()).map((e) => e.textContent)";
        eventually(selector, || {
            let seen =
                self.post("/execute/sync", json!({ "script": script, "args": [selector] }))?;
            if seen == json!(texts) { Ok(()) } else { Err(seen) }
        });
    }

    /// Script errors, failed requests and breaches of the Content-Security-Policy.
    pub fn errors(&self) -> Value {
        self.post("/se/log", json!({ "type": "browser" })).unwrap()
    }

    /// The page may replace an element between finding it and using it, so both are tried again.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        eventually(selector, || {
            let found =
                self.post("/element", json!({ "using": "css selector", "value": selector }))?;
            let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
            self.post(&format!("/element/{element}/{action}"), body.clone()).map(drop)
        });
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, Value> {
        let request = self.client.post(format!("{}{path}", self.session));
        let response = request.body(body.to_string()).send().unwrap();
        let is_success = response.status().is_success();
        let value = serde_json::from_reader::<_, Value>(response).unwrap()["value"].take();
        if is_success { Ok(value) } else { Err(value) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.session).send();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

#[track_caller]
fn eventually(selector: &str, attempt: impl Fn() -> Result<(), Value>) {
    let start = Instant::now();
    while let Err(last) = attempt() {
        assert!(start.elapsed() < PATIENCE, "{selector}: {last}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
