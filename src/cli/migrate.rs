//! `spm migrate`.

use super::page::Page;
use super::ui::Render;
use crate::base::error::Error;
use crate::base::text::count;
use crate::ops::migrate::{Adopted, Left, Report};
use crate::skill::store::Scope;

impl Render for Report {
    fn render(&self, page: &mut Page) {
        let verb = if self.dry_run { "Would adopt" } else { "Adopted" };
        for Adopted { name, scope, source, warnings, .. } in &self.skills {
            let place = if *scope == Scope::Project { " into the project" } else { "" };
            page.done(verb, format_args!("{name} from {source}{place}"));
            warnings.iter().for_each(|warning| page.warn(format_args!("{name}: {warning}")));
        }
        if self.feedback > 0 {
            page.done(verb, count(self.feedback, "feedback record"));
        }
        self.registries
            .iter()
            .for_each(|name| page.done(verb, format_args!("the registry {name}")));
        if !self.unchanged.is_empty() {
            page.done("Already here:", count(self.unchanged.len(), "skill"));
        } else if self.skills.is_empty() && self.registries.is_empty() && self.feedback == 0 {
            page.line("Nothing to adopt.");
        }
        for Left { what, reason, .. } in &self.left {
            page.line(format_args!("Left {what}: {reason}"));
        }
    }

    fn failure(&self) -> Option<Error> {
        Report::failure(self)
    }
}
