//! How the findings of `spm spec validate` read.

use crate::base::error::{Code, Error};
use crate::base::text::count;
use crate::cli::page::Page;
use crate::cli::ui::Render;
use crate::ops::spec::validate::Validation;
use crate::spec::validate::Finding;

impl Render for Validation {
    fn render(&self, page: &mut Page) {
        // Errors come last, where a terminal leaves them in view.
        for (label, findings) in
            [("info", &self.info), ("warning", &self.warnings), ("error", &self.errors)]
        {
            for Finding { at, rule, message, fix, .. } in findings {
                page.line(format_args!("{at}: {label}: {message} [{rule}]"));
                page.line(format_args!("  fix: {fix}"));
            }
        }
        let (errors, warnings) =
            (count(self.errors.len(), "error"), count(self.warnings.len(), "warning"));
        page.done(
            "Checked",
            format_args!("{}: {errors}, {warnings}", count(self.specs_validated, "item")),
        );
    }

    fn failure(&self) -> Option<Error> {
        let message = format!("the specs have {}", count(self.errors.len(), "error"));
        (!self.is_valid)
            .then(|| Error::new(Code::CheckFailed, message).hint("each finding names its fix"))
    }
}
