//! The resources. Each is one row, offered with its set of tools.

use rmcp::model::{ReadResourceResult, ResourceContents};

use super::{Session, Set};
use crate::base::error::Result;
use crate::base::text;
use crate::ops::docs;

pub struct Resource {
    set: Set,
    uri: &'static str,
    name: &'static str,
    about: &'static str,
    mime_type: &'static str,
    content: fn(&Session) -> Result<String>,
}

const RESOURCES: &[Resource] = &[Resource {
    set: Set::Search,
    uri: "spm://status",
    name: "status",
    about: "The number of documents and the search mode",
    mime_type: "application/json",
    content: |session| Ok(serde_json::to_string(&docs::status(&session.context)?)?),
}];

fn offered(session: &Session) -> impl Iterator<Item = &'static Resource> {
    RESOURCES.iter().filter(|resource| session.offers(resource.set))
}

pub fn list(session: &Session) -> Vec<rmcp::model::Resource> {
    let describe = |resource: &Resource| {
        rmcp::model::Resource::new(resource.uri, resource.name)
            .with_description(resource.about)
            .with_mime_type(resource.mime_type)
    };
    offered(session).map(describe).collect()
}

pub fn find(session: &Session, uri: &str) -> Result<&'static Resource, String> {
    offered(session).find(|resource| resource.uri == uri).ok_or_else(|| {
        format!("there is no resource `{}`; see resources/list", text::shorten(uri, 80))
    })
}

impl Resource {
    pub fn read(&self, session: &Session) -> Result<ReadResourceResult> {
        let contents = ResourceContents::text((self.content)(session)?, self.uri);
        Ok(ReadResourceResult::new(vec![contents.with_mime_type(self.mime_type)]))
    }
}
