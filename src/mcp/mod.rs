//! The MCP server, which parses a call, runs one operation and renders its report.

mod approval;
mod connection;
mod extension;
pub mod http;
mod http_batch;
pub mod message;
mod params;
mod prompts;
mod resources;
mod roots;
mod server;
mod session;
mod stdio;
mod tool_set;
mod tools;

use rmcp::model::ProtocolVersion;
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{RoleServer, ServiceExt};

use crate::base::error::{Error, ErrorCode, Result};
pub use session::Session;
pub use tool_set::ToolSet;

const LONGEST_MESSAGE: u64 = 64 << 20;

/// Whether a request is on 2026-07-28 or later, where the protocol has no sessions.
fn is_stateless(request: &RequestContext<RoleServer>) -> bool {
    request.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
}

/// Serves one client on stdin and stdout, until it goes away.
pub fn serve_stdio(session: Session) -> Result<()> {
    crate::base::memory::share_one_heap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .max_blocking_threads(16)
        .build()?;
    let served = runtime.block_on(async {
        match server::McpServer::start(session).serve(stdio::StdioTransport::start()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Error::internal),
            Err(
                ServerInitializeError::ConnectionClosed(_)
                | ServerInitializeError::TransportError { .. },
            ) => Ok(()),
            Err(cause) => {
                Err(Error::new(ErrorCode::Io, format!("the client's handshake failed: {cause}")))
            }
        }
    });
    // The client has gone, so a download that is still running is not waited for.
    runtime.shutdown_background();
    served
}
