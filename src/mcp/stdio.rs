//! JSON-RPC, one message to a line, on the standard streams.
//!
//! Unlike rmcp's own transport, this answers a malformed line and goes on, and answers the
//! requests in hand before it treats the end of input as the end.

use std::collections::HashSet;
use std::io::{self, BufRead, Read, Write};
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ErrorCode, JsonRpcMessage, JsonRpcRequest, RequestId,
    ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::LONGEST_MESSAGE;

/// How long requests may run on after the input has ended.
const GRACE: Duration = Duration::from_secs(30);

/// Room for most skills, so that a reply is not copied again and again as it grows.
const USUAL_MESSAGE: usize = 32 << 10;

pub struct Stdio {
    incoming: mpsc::UnboundedReceiver<Incoming>,
    unanswered: HashSet<RequestId>,
    /// Questions of ours that the client has yet to answer.
    asked: HashSet<RequestId>,
    ended: Option<Instant>,
}

struct Incoming {
    message: ClientJsonRpcMessage,
    /// A subscription is a request that is not meant to end.
    is_endless: bool,
    cancels: Option<RequestId>,
}

impl Stdio {
    pub fn start() -> Self {
        let (sender, incoming) = mpsc::unbounded_channel();
        std::thread::spawn(move || read_lines(&sender));
        Self { incoming, unanswered: HashSet::new(), asked: HashSet::new(), ended: None }
    }
}

fn read_lines(sender: &mpsc::UnboundedSender<Incoming>) -> io::Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if (&mut input).take(LONGEST_MESSAGE).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let parsed = if line.len() as u64 == LONGEST_MESSAGE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Err(refusal(
                &Value::Null,
                ErrorCode::INVALID_REQUEST,
                "the message is over the limit of 64 MiB",
            ))
        } else {
            parse(&line)
        };
        match parsed {
            Ok(Some(incoming)) => sender.send(incoming).map_err(|_| io::ErrorKind::BrokenPipe)?,
            Ok(None) => {}
            Err(reply) => write_line(&reply)?,
        }
    }
}

/// `None` for what needs no reply and means nothing; an error is the reply to send.
fn parse(line: &[u8]) -> Result<Option<Incoming>, Value> {
    let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return Ok(None);
    }
    let mut value: Value = serde_json::from_slice(line).map_err(|cause| {
        refusal(&Value::Null, ErrorCode::PARSE_ERROR, &format!("invalid JSON: {cause}"))
    })?;
    // Some clients write an absent member as null.
    if let Some(params) = value.get_mut("params").and_then(Value::as_object_mut) {
        params.retain(|_, member| !member.is_null());
    }
    let (id, method) = (value.get("id").cloned(), value["method"].as_str());
    let is_notification = method.is_some() && id.is_none();
    let is_request = method.is_some() && id.is_some();
    let is_endless = method == Some("subscriptions/listen");
    let cancels =
        (method == Some("notifications/cancelled")).then(|| value["params"]["requestId"].clone());
    let cancels = cancels.and_then(|id| serde_json::from_value(id).ok());
    match as_tool_call(&value).map_or_else(|| serde_json::from_value(value), Ok) {
        Ok(message) if is_request == matches!(message, JsonRpcMessage::Request(_)) => {
            Ok(Some(Incoming { message, is_endless, cancels }))
        }
        _ if is_notification => Ok(None),
        _ => {
            let id = id.filter(|id| id.is_string() || id.is_number()).unwrap_or_default();
            Err(refusal(
                &id,
                ErrorCode::INVALID_REQUEST,
                "this is not a valid JSON-RPC 2.0 request",
            ))
        }
    }
}

/// Left to itself, rmcp would first try to read the commonest request as each of thirteen others.
fn as_tool_call(value: &Value) -> Option<ClientJsonRpcMessage> {
    let is_answer = value.get("result").or(value.get("error")).is_some();
    if is_answer || value["method"] != "tools/call" {
        return None;
    }
    let call = JsonRpcRequest::<CallToolRequest>::deserialize(value).ok()?;
    Some(JsonRpcMessage::request(call.request.into(), call.id))
}

fn refusal(id: &Value, code: ErrorCode, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

fn write_line(message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = Vec::with_capacity(USUAL_MESSAGE);
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        match &message {
            JsonRpcMessage::Request(request) => self.asked.insert(request.id.clone()),
            JsonRpcMessage::Response(response) => self.unanswered.remove(&response.id),
            JsonRpcMessage::Error(error) => {
                error.id.as_ref().is_some_and(|id| self.unanswered.remove(id))
            }
            JsonRpcMessage::Notification(_) => false,
        };
        std::future::ready(write_line(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(Incoming { message, is_endless, cancels }) = self.incoming.recv().await {
            if let Some(id) = cancels {
                self.unanswered.remove(&id);
            }
            let answers = match &message {
                JsonRpcMessage::Response(response) => Some(&response.id),
                JsonRpcMessage::Error(error) => error.id.as_ref(),
                JsonRpcMessage::Request(request) if !is_endless => {
                    self.unanswered.insert(request.id.clone());
                    return Some(message);
                }
                _ => return Some(message),
            };
            // An answer to no question would end rmcp's handshake.
            if answers.is_some_and(|id| self.asked.remove(id)) {
                return Some(message);
            }
        }
        let ended = *self.ended.get_or_insert_with(Instant::now);
        // rmcp drops this future to send each reply, and then calls it again.
        if self.unanswered.len() > self.asked.len() {
            tokio::time::sleep_until((ended + GRACE).into()).await;
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
