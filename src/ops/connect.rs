//! Adds spm's server to AI clients' configuration, removes it, and reports which clients have it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Context;
use super::mirror::{self, MirrorMethod};
use crate::base::diff;
use crate::base::error::{Error, ErrorCode, Result};
use crate::client::binary_copy::copy_if_cached;
use crate::client::{Client, ConfigChange, ConfigScope, ConnectAction, LaunchSettings, launch};

/// The clients to connect or disconnect, and how.
pub struct ConnectRequest {
    /// The clients' ids or aliases.
    pub clients: Vec<String>,
    pub scope: ConfigScope,
    /// The folder of the project's files, if that is not the working folder.
    pub project_root: Option<PathBuf>,
    /// If set, connecting also mirrors skills into the client's own folder by this method.
    pub native: Option<MirrorMethod>,
    /// Whether connecting also installs the prompt hook. One that is there is kept either way.
    pub hooks: bool,
    pub dry_run: bool,
}

/// The result of `spm connect` or `spm disconnect`.
#[derive(Debug, Serialize)]
pub struct ConnectReport {
    pub clients: Vec<ClientOutcome>,
    pub dry_run: bool,
    /// Where spm copied itself for clients to start, if it ran from a cache and the copy changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copied_to: Option<String>,
    /// A warning that applies to every entry that was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// What connecting or disconnecting did to one client.
#[derive(Debug, Serialize)]
pub struct ClientOutcome {
    pub client: &'static str,
    pub name: String,
    /// The files that hold the entry, or that it was removed from.
    pub files: Vec<String>,
    pub changed: bool,
    /// What was done to each of the client's own skills folders.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub native: Vec<mirror::MirrorOutcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// On a dry run, what would change.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
    /// What the user must do for the client to notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Whether the client was just connected for the user without the prompt hook that it could take.
    #[serde(skip)]
    pub lacks_hook: bool,
    #[serde(flatten)]
    pub failure: Option<Error>,
}

/// The result of `spm connect --list`.
#[derive(Debug, Serialize)]
pub struct ClientList {
    /// The clients with an MCP configuration.
    pub clients: Vec<ClientStatus>,
    /// The agents that get skills only through their own folder.
    pub agents: Vec<ClientStatus>,
}

/// Whether one client is installed and connected.
#[derive(Debug, Serialize)]
pub struct ClientStatus {
    pub client: &'static str,
    pub name: String,
    pub aliases: Vec<String>,
    pub detected: bool,
    /// Whether the client itself was run with spm.
    pub tested: bool,
    /// Whether any of its files has the entry.
    pub connected: bool,
    /// Whether spm mirrors skills into the client's own folder.
    pub native: bool,
    /// Whether it runs spm for each prompt, or `None` if it takes no such hook.
    pub hook: Option<bool>,
    pub files: Vec<String>,
    /// The folder that `--native` fills.
    pub skills_folder: Option<String>,
    /// Why one of its files cannot be read.
    #[serde(flatten)]
    pub failure: Option<Error>,
}

/// Lists every client that has a configuration file or a mirrored folder in `scope`, and every
/// agent that has a skills folder there.
pub fn list(context: &Context, scope: ConfigScope) -> Result<ClientList> {
    let env = &context.env;
    let all = Client::all_with_agents()?;
    let native = mirror::connected(context, &all, scope).unwrap_or_default();
    let is_native = |client: &Client| native.contains(client.id);
    let root = context.project.as_ref().map_or(env.cwd.as_path(), |project| project.root());
    let project = (scope == ConfigScope::Project).then_some(root);
    let status = |client: Client| {
        let files = client.possible_files(env, scope);
        let states: Vec<_> = files.iter().map(|file| file.is_connected()).collect();
        ClientStatus {
            client: client.id,
            detected: client.is_installed(env),
            tested: client.tested,
            skills_folder: client.skills_folder(env, project).as_deref().map(shown),
            connected: states.iter().any(|state| matches!(state, Ok(true))),
            native: is_native(&client),
            hook: client.hook_file(env, scope).map(|file| matches!(file.hook(), Ok(Some(_)))),
            files: client.files(env, scope).iter().map(|file| shown(&file.path)).collect(),
            failure: states.into_iter().find_map(Result::err),
            name: client.name,
            aliases: client.aliases,
        }
    };
    let (mut clients, mut agents): (Vec<_>, Vec<_>) =
        all.into_iter().partition(Client::has_mcp_config);
    clients.retain(|client| client.reads(scope) || is_native(client));
    agents.retain(|agent| agent.has_skills_folder(scope));
    Ok(ClientList {
        clients: clients.into_iter().map(status).collect(),
        agents: agents.into_iter().map(status).collect(),
    })
}

/// Returns the installed clients that have an MCP configuration, and fails if there are none.
pub fn installed(context: &Context, scope: ConfigScope) -> Result<Vec<ClientStatus>> {
    let ClientList { clients: mut found, agents } = list(context, scope)?;
    found.retain(|status| status.detected && !status.files.is_empty());
    if !found.is_empty() {
        return Ok(found);
    }
    let agents: Vec<_> = agents.iter().filter(|it| it.detected).map(|it| it.client).collect();
    Err(if agents.is_empty() {
        Error::new(ErrorCode::ChoiceRequired, "no AI client was found on this machine")
            .hint("name one, as in `spm connect cursor`; `spm connect --list` shows all")
    } else {
        Error::new(ErrorCode::ChoiceRequired, "found only agents that read a skills folder")
            .hint(format!("to link your skills there, run `spm connect {}`", agents.join(" ")))
    })
}

/// Turns the names given to `install --agent` into the request that connects them natively, in the
/// install's scope. `*` is every installed client with a skills folder there. It writes nothing, so
/// a bad name can be refused before the install.
pub fn native_request(
    context: &Context,
    names: &[String],
    dry_run: bool,
) -> Result<ConnectRequest> {
    let project = context.project.as_ref();
    let scope = if project.is_some() { ConfigScope::Project } else { ConfigScope::User };
    let mut clients = Vec::new();
    for name in names {
        if name == "*" {
            let mut found = Client::all_with_agents()?;
            found.retain(|it| it.has_skills_folder(scope) && it.is_installed(&context.env));
            clients.extend(found.iter().map(|client| client.id.to_owned()));
            continue;
        }
        let client = Client::find(name)?;
        if !client.reads(scope) && !client.has_skills_folder(scope) {
            return Err(match scope {
                ConfigScope::User => only_in_projects(&client, "without -g"),
                ConfigScope::Project => no_project_file(&client).hint("install with -g"),
            });
        }
        mirror::target(context, &client, scope)?;
        clients.push(client.id.to_owned());
    }
    Ok(ConnectRequest {
        clients,
        scope,
        project_root: project.map(|project| project.root().to_owned()),
        native: Some(MirrorMethod::Links),
        hooks: false,
        dry_run,
    })
}

fn only_in_projects(client: &Client, how: &str) -> Error {
    Error::new(
        ErrorCode::InvalidArgument,
        format!("{} reads skills only in a project", client.name),
    )
    .hint(format!("run this in a project, {how}; `spm init` makes one"))
}

fn no_project_file(client: &Client) -> Error {
    Error::new(ErrorCode::InvalidArgument, format!("{} reads no project file", client.name))
}

fn no_home() -> Error {
    Error::new(ErrorCode::InvalidConfig, "no home folder was found").hint("set HOME")
}

/// Returns the ids of the connected clients. A client with an unreadable file is included, because
/// that file may hold the entry.
pub fn connected(context: &Context, scope: ConfigScope) -> Result<Vec<String>> {
    let ClientList { clients, agents } = list(context, scope)?;
    let connected = clients.into_iter().chain(agents).filter(|status| {
        status.connected || status.native || status.hook == Some(true) || status.failure.is_some()
    });
    Ok(connected.map(|status| status.client.to_owned()).collect())
}

/// Adds spm's entry to each client. `tools` names the tool sets to serve; if it is empty, an
/// existing entry keeps its sets.
pub fn connect(
    context: &Context,
    request: &ConnectRequest,
    tools: &[String],
) -> Result<ConnectReport> {
    let tools = (!tools.is_empty()).then(|| tools.join(","));
    let (env, clients) = (&context.env, find_clients(request)?);
    let writes_entry = !request.dry_run && clients.iter().any(|it| it.reads(request.scope));
    let copied_to = if writes_entry { copy_if_cached(env)?.as_deref().map(shown) } else { None };
    let connect_one = |client| {
        let launch = LaunchSettings::new(env, client, request.scope)?;
        let launch = LaunchSettings { tools: tools.clone(), ..launch };
        Ok(run(context, request, client, ConnectAction::Connect(&launch)))
    };
    let clients = clients.iter().map(connect_one).collect::<Result<Vec<_>>>()?;
    let wrote_entry = clients.iter().any(|outcome| outcome.changed && !outcome.files.is_empty());
    let warning = if wrote_entry { entry_warning(context, request.scope) } else { None };
    Ok(ConnectReport { clients, dry_run: request.dry_run, copied_to, warning })
}

fn entry_warning(context: &Context, scope: ConfigScope) -> Option<String> {
    let withheld = launch::withheld_proxies(&context.env).join(", ");
    match scope {
        ConfigScope::User if !withheld.is_empty() => Some(format!(
            "the entry leaves out {withheld}, since a proxy's password is never written; the server reaches the proxy only if the client passes that on"
        )),
        ConfigScope::Project if !launch::is_on_path(&context.env) => Some(
            "the entry holds spm's path on this machine; to share it, put the spm binary itself on PATH and connect again".into(),
        ),
        _ => None,
    }
}

/// Removes spm's entry and its mirrored skills from each client.
pub fn disconnect(context: &Context, request: &ConnectRequest) -> Result<ConnectReport> {
    let disconnect_one = |client: &Client| run(context, request, client, ConnectAction::Disconnect);
    let clients = find_clients(request)?.iter().map(disconnect_one).collect();
    Ok(ConnectReport { clients, dry_run: request.dry_run, copied_to: None, warning: None })
}

/// Returns each client of the request once. This comes first, so that a typo changes no file.
fn find_clients(request: &ConnectRequest) -> Result<Vec<Client>> {
    let mut clients: Vec<Client> = Vec::new();
    for name in &request.clients {
        let client = Client::find(name)?;
        if clients.iter().all(|other| other.id != client.id) {
            clients.push(client);
        }
    }
    Ok(clients)
}

fn run(
    context: &Context,
    request: &ConnectRequest,
    client: &Client,
    action: ConnectAction,
) -> ClientOutcome {
    let mut outcome = ClientOutcome {
        client: client.id,
        name: client.name.clone(),
        files: Vec::new(),
        changed: false,
        native: Vec::new(),
        warning: None,
        diff: String::new(),
        next: None,
        lacks_hook: false,
        failure: None,
    };
    outcome.failure = edit(context, request, client, action, &mut outcome).err();
    outcome.changed |= outcome.native.iter().any(|folder| folder.changed);
    if request.hooks {
        outcome.warning = outcome.warning.or(hook_warning(client));
    }
    if outcome.changed && !request.dry_run {
        let hook_file = client.hook_file(&context.env, request.scope);
        outcome.lacks_hook = matches!(action, ConnectAction::Connect(_))
            && request.scope == ConfigScope::User
            && hook_file.is_some_and(|file| matches!(file.hook(), Ok(None)));
        outcome.next = Some(match action {
            ConnectAction::Connect(_) => match client.hook.as_ref().and_then(|it| it.next.as_ref())
            {
                Some(approval) if request.hooks => format!("{} {approval}", client.next),
                _ => client.next.clone(),
            },
            ConnectAction::Disconnect if !client.has_mcp_config() => {
                format!("Restart {} if it still shows the skills.", client.name)
            }
            ConnectAction::Disconnect => {
                format!("Restart {} to stop its running server.", client.name)
            }
        });
    }
    outcome
}

fn hook_warning(client: &Client) -> Option<String> {
    let name = &client.name;
    match &client.hook {
        None if !client.has_mcp_config() => Some(format!("spm has no prompt hook for {name}")),
        None => Some(format!("{name} takes no prompt hook, so its model has only the skill index")),
        Some(hook) if hook.not_run => {
            Some(format!("the hook for {name} follows its documents, and has not been run in it"))
        }
        Some(_) => None,
    }
}

/// Edits one client's configuration and skills folder. The skills folder is filled last and emptied
/// first, because it may be inside a folder that was created for the entry.
fn edit(
    context: &Context,
    request: &ConnectRequest,
    client: &Client,
    action: ConnectAction,
    outcome: &mut ClientOutcome,
) -> Result<()> {
    let ConnectRequest { scope, dry_run, .. } = *request;
    let mut wanted = None;
    if !client.has_mcp_config() {
        outcome.native = edit_skills_folder(context, request, client, action)?;
        return Ok(());
    }
    match (action, request.native) {
        (ConnectAction::Disconnect, _) => match mirror::disconnect(context, client, scope, dry_run)
        {
            Ok(folders) => outcome.native = folders,
            Err(error) => {
                return edit_files(context, request, client, action, outcome).and(Err(error));
            }
        },
        (_, Some(method)) => {
            wanted = mirror::target(context, client, scope)?.zip(Some(method));
            outcome.warning = wanted.is_none().then(|| {
                format!(
                    "{} has no such skills folder, so it gets skills through the server",
                    client.name
                )
            });
        }
        (_, None) => {}
    }
    if client.reads(scope) || (wanted.is_none() && outcome.native.is_empty()) {
        edit_files(context, request, client, action, outcome)?;
    }
    if let Some((folder, method)) = wanted {
        outcome.native.push(mirror::connect(context, client, scope, &folder, method, dry_run)?);
    }
    Ok(())
}

/// Fills or empties the folder of an agent that has no other way to get skills.
fn edit_skills_folder(
    context: &Context,
    request: &ConnectRequest,
    client: &Client,
    action: ConnectAction,
) -> Result<Vec<mirror::MirrorOutcome>> {
    let ConnectRequest { scope, dry_run, .. } = *request;
    if let ConnectAction::Disconnect = action {
        return mirror::disconnect(context, client, scope, dry_run);
    }
    if !client.has_skills_folder(scope) {
        return Err(only_in_projects(client, "with --project"));
    }
    let folder = mirror::target(context, client, scope)?.ok_or_else(no_home)?;
    let method = request.native.unwrap_or(MirrorMethod::Links);
    Ok(vec![mirror::connect(context, client, scope, &folder, method, dry_run)?])
}

fn edit_files(
    context: &Context,
    request: &ConnectRequest,
    client: &Client,
    action: ConnectAction,
    outcome: &mut ClientOutcome,
) -> Result<()> {
    if !client.reads(request.scope) {
        return Err(no_project_file(client).hint("leave out --project"));
    }
    let mut env = context.env.clone();
    env.cwd = request.project_root.clone().unwrap_or(env.cwd);
    let connecting = matches!(action, ConnectAction::Connect(_));
    let mut files = if connecting {
        client.files(&env, request.scope)
    } else {
        client.possible_files(&env, request.scope)
    };
    if connecting && files.is_empty() {
        return Err(no_home());
    }
    match client.hook_file(&env, request.scope) {
        // The hook is added last and removed first, so that a shared file returns to its old bytes.
        Some(file) if request.hooks || file.hook()?.is_some() => {
            files.insert(if connecting { files.len() } else { 0 }, file);
        }
        _ => {}
    }
    if !connecting && !request.dry_run && request.scope == ConfigScope::User {
        // Plugins' servers go before spm's own entry, so that the file returns to its old bytes.
        let emptied = super::plugin_servers::disconnect(context, client)?;
        outcome.changed |= !emptied.is_empty();
        outcome.files.extend(emptied.iter().map(|path| shown(path)));
    }
    // Every file is checked before the first is written, so a refusal changes nothing.
    let previews = files.iter().map(|file| {
        let change = file.preview(action, &context.dirs)?;
        let diff = if request.dry_run { unified_diff(&file.path, &change) } else { String::new() };
        Ok((change.changes_file(), diff))
    });
    for (file, (mut changed, diff)) in files.iter().zip(previews.collect::<Result<Vec<_>>>()?) {
        if changed && !request.dry_run {
            changed = file.apply(action, &context.dirs)?.changes_file();
        }
        outcome.diff += &diff;
        outcome.changed |= changed;
        if (connecting || changed) && !outcome.files.contains(&shown(&file.path)) {
            outcome.files.push(shown(&file.path));
        }
    }
    Ok(())
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn unified_diff(path: &Path, change: &ConfigChange) -> String {
    let sides = [&change.before, &change.after].map(|text| text.as_deref().map(String::as_str));
    let [from, to] = sides.map(|text| text.map_or("/dev/null".into(), |_| shown(path)));
    let [before, after] = sides.map(Option::unwrap_or_default);
    diff::unified([&from, &to], before, after)
}
