//! The protocol's methods. All work that touches a disk runs off the protocol's thread, so
//! nothing slow holds up a ping.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext, SubscriptionSink};
use rmcp::{Peer, RoleServer, ServerHandler};

use super::approval::{Approvals, Approved, Asked, call_identity};
use super::tools::{self, Reply};
use super::{Session, Set, extension, prompts, resources, roots};
use crate::base::error::{Code, Error, Result};
use crate::base::lock::hold;
use crate::search::Generation;

/// How often an idle server looks for another process's changes.
const POLL: Duration = Duration::from_secs(2);

type Answer<T> = std::result::Result<T, ErrorData>;

pub struct Server(Arc<Shared>);

struct Shared {
    session: Mutex<Arc<Session>>,
    /// Set while the client has yet to be asked for its roots.
    roots_due: tokio::sync::Mutex<bool>,
    approvals: Approvals,
    /// The generation that the client last heard of.
    announced: Mutex<Option<Generation>>,
    listeners: Mutex<Vec<Listener>>,
    /// Whether the client may know of a persona's prompt.
    had_personas: AtomicBool,
}

/// Before 2026-07-28 every client hears of changes; since then, only one that subscribes.
#[derive(Clone)]
enum Listener {
    Peer(Peer<RoleServer>),
    Subscription(SubscriptionSink),
}

impl Listener {
    async fn announce(&self, prompts_too: bool) {
        // Sending fails only when the client has stopped listening.
        let _sent = match self {
            Self::Peer(peer) => {
                peer.notify_tool_list_changed().await.is_ok()
                    && prompts_too
                    && peer.notify_prompt_list_changed().await.is_ok()
            }
            Self::Subscription(sink) => {
                let _sent = sink.notify_tool_list_changed().await;
                prompts_too && sink.notify_prompt_list_changed().await.is_ok()
            }
        };
    }
}

impl Server {
    pub fn start(session: Session) -> Self {
        let (approvals, announced, listeners, had_personas) = Default::default();
        let roots_due = (!session.context.workspace_is_named).into();
        let session = Mutex::new(Arc::new(session));
        let shared =
            Arc::new(Shared { session, roots_due, approvals, announced, listeners, had_personas });
        tokio::spawn(watch(Arc::downgrade(&shared)));
        Self(shared)
    }

    /// Runs a tool, and whatever it does once approved.
    async fn run(
        &self,
        mut work: Approved,
        call: String,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse> {
        loop {
            work = match self.0.run(work).await? {
                Reply::Texts(texts) => {
                    return Ok(CallToolResult::success(
                        texts.into_iter().map(ContentBlock::text).collect(),
                    )
                    .into());
                }
                Reply::Ask(question) => {
                    match self.0.approvals.ask(question, call.clone(), context).await? {
                        Asked::Yes(approved) => approved,
                        Asked::Later(request) => {
                            return Ok(CallToolResponse::InputRequired(request));
                        }
                    }
                }
            };
        }
    }

    async fn instructions(&self) -> Answer<Option<String>> {
        self.0.run(|session| Ok(session.instructions())).await.map_err(protocol_error)
    }
}

impl Shared {
    fn session(&self) -> Arc<Session> {
        hold(&self.session).clone()
    }

    fn move_to(&self, root: Option<PathBuf>) {
        let session = self.session();
        let root = root.filter(|root| {
            !session.context.workspace_is_named && *root != session.context.workspace
        });
        if let Some(Ok(moved)) = root.map(|root| session.moved_to(root)) {
            *hold(&self.session) = Arc::new(moved);
        }
    }

    /// Before 2026-07-28. Calls that arrive meanwhile wait here for the answer.
    async fn follow_roots(&self, peer: &Peer<RoleServer>) {
        let mut due = self.roots_due.lock().await;
        if std::mem::take(&mut *due) {
            self.move_to(roots::ask(peer).await);
        }
    }

    /// Does blocking work, then announces any change to the skills. A panic becomes an error.
    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.clone();
        let working = tokio::task::spawn_blocking(move || {
            let changed_before = shared.has_changed();
            let done = work(&shared.session());
            let changed = changed_before || shared.session().take_change() && shared.has_changed();
            (done, changed.then(|| shared.have_personas_changed()))
        });
        let (done, changes) = working.await.map_err(Error::internal)?;
        if let Some(prompts_too) = changes {
            let listeners = hold(&self.listeners).clone();
            for listener in listeners {
                listener.announce(prompts_too).await;
            }
        }
        done
    }

    fn have_personas_changed(&self) -> bool {
        let has_some = self.session().context.library.personas().is_ok_and(|all| !all.is_empty());
        self.had_personas.swap(has_some, Ordering::Relaxed) || has_some
    }

    /// Also finishes any change that a killed process left half done.
    fn has_changed(&self) -> bool {
        let session = self.session();
        if session.context.has_gained_project()
            && let Ok(moved) = session.moved_to(session.context.workspace.clone())
        {
            *hold(&self.session) = Arc::new(moved);
        }
        let mut announced = hold(&self.announced);
        let now = self.session().context.library.generation();
        now.is_ok_and(|now| announced.replace(now).is_some_and(|before| before != now))
    }
}

async fn watch(server: Weak<Shared>) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(shared) = server.upgrade() else { return };
        if !hold(&shared.listeners).is_empty() {
            let _nothing_can_fail = shared.run(|_| Ok(())).await;
        }
    }
}

fn protocol_error(error: Error) -> ErrorData {
    let (message, data) = (error.message.clone(), serde_json::to_value(&error).ok());
    match error.code {
        Code::InvalidArgument
        | Code::LimitExceeded
        | Code::SkillNotFound
        | Code::SkillDisabled
        | Code::InvalidSkill
        | Code::FileNotFound
        | Code::NotText => ErrorData::invalid_params(message, data),
        Code::SpecNotFound | Code::FeatureNotFound => ErrorData::resource_not_found(message, data),
        _ => ErrorData::internal_error(message, data),
    }
}

impl ServerHandler for Server {
    /// rmcp also calls this to check capabilities, so the instructions are added elsewhere.
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_tools()
            .enable_tool_list_changed();
        if self.0.session().offers(Set::Skills) {
            capabilities = capabilities.enable_skills();
        }
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("spm", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Answer<InitializeResult> {
        let mut result = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        result.instructions = self.instructions().await?;
        Ok(result)
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Answer<DiscoverResult> {
        let mut info = self.get_info();
        info.instructions = self.instructions().await?;
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        hold(&self.0.listeners).retain(|listener| !matches!(listener, Listener::Peer(_)));
        hold(&self.0.listeners).push(Listener::Peer(context.peer.clone()));
        self.0.follow_roots(&context.peer).await;
    }

    async fn on_roots_list_changed(&self, context: NotificationContext<RoleServer>) {
        *self.0.roots_due.lock().await = true;
        self.0.follow_roots(&context.peer).await;
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.intersection(
            &SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().build(),
        ))
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        hold(&self.0.listeners).push(Listener::Subscription(context.sink().clone()));
        context.cancelled().await;
        let is_this = |l: &Listener| matches!(l, Listener::Subscription(sink) if sink.id() == context.sink().id());
        hold(&self.0.listeners).retain(|listener| !is_this(listener));
        Ok(())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Answer<ListResourcesResult> {
        Ok(ListResourcesResult::with_all_items(resources::list(&self.0.session())))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Answer<ListResourceTemplatesResult> {
        Ok(ListResourceTemplatesResult::with_all_items(resources::templates(&self.0.session())))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Answer<ReadResourceResponse> {
        if request.uri.starts_with(extension::SCHEME) && self.0.session().offers(Set::Skills) {
            let read = self.0.run(move |session| extension::read(session, &request.uri)).await;
            return read.map(Into::into).map_err(protocol_error);
        }
        let resource = resources::find(&self.0.session(), &request.uri)
            .map_err(|message| ErrorData::resource_not_found(message, None))?;
        self.0
            .run(move |session| resource.read(session, &request.uri))
            .await
            .map(Into::into)
            .map_err(protocol_error)
    }

    async fn list_skills(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Answer<ListSkillsResult> {
        if context.protocol_version().is_none_or(|version| version < ProtocolVersion::V_2026_07_28)
        {
            self.0.follow_roots(&context.peer).await;
        }
        let cursor = request.and_then(|request| request.cursor);
        let listed = self.0.run(move |session| extension::list(session, cursor.as_deref())).await;
        listed.map_err(protocol_error)
    }

    async fn get_skill(
        &self,
        request: GetSkillRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Answer<GetSkillResult> {
        let got = self.0.run(move |session| extension::get(session, &request.uri)).await;
        got.map_err(protocol_error)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Answer<ListPromptsResult> {
        let shared = self.0.clone();
        let listed = self.0.run(move |session| {
            shared.have_personas_changed();
            prompts::list(session)
        });
        listed.await.map(ListPromptsResult::with_all_items).map_err(protocol_error)
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Answer<GetPromptResponse> {
        let arguments = request.arguments.unwrap_or_default();
        let got = self.0.run(move |session| prompts::get(session, &request.name, arguments)).await;
        got.map(Into::into).map_err(protocol_error)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Answer<ListToolsResult> {
        let tools = self.0.run(|session| Ok(tools::list(session))).await.map_err(protocol_error)?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Answer<CallToolResponse> {
        let tool = tools::find(&self.0.session(), &call.name)
            .map_err(|e| ErrorData::invalid_params(e, None))?;
        if context.protocol_version().is_none_or(|version| version < ProtocolVersion::V_2026_07_28)
        {
            self.0.follow_roots(&context.peer).await;
        } else if tool.needs_workspace()
            && roots::are_offered(&context)
            && std::mem::take(&mut *self.0.roots_due.lock().await)
        {
            return Ok(CallToolResponse::InputRequired(roots::question()));
        } else {
            self.0.move_to(roots::answer(&call));
        }
        let identity = if tool.may_ask() { call_identity(&call) } else { String::new() };
        let work = self.0.approvals.resume(&call).unwrap_or_else(|| {
            Ok(Box::new(move |session| tool.call(session, call.arguments.unwrap_or_default())))
        });
        let done = match work {
            Ok(work) => self.run(work, identity, &context).await,
            Err(declined) => Err(declined),
        };
        done.or_else(|error| {
            let text =
                serde_json::to_string(&error).map_err(|cause| protocol_error(cause.into()))?;
            Ok(CallToolResult::error(vec![ContentBlock::text(text)]).into())
        })
    }
}
