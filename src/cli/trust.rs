//! The commands for signatures: `spm trust` and `spm sign`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};

use super::output::TerminalOutput;
use super::ui::{ExitStatus, Render, Ui};
use crate::base::error::Result;
use crate::base::name::Name;
use crate::base::text::{count, some_of};
use crate::ops::Context;
use crate::ops::author::sign::{SignReport, sign};
use crate::ops::trust::{self, SignerFile, SignerView, TrustReport};

// The subcommands of `spm trust`.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum TrustCommand {
    /// Trust the skills that a key, or a certificate's owner, has signed
    #[command(group = ArgGroup::new("file").required(true))]
    Add {
        name: Name,
        /// A root certificate, in PEM
        #[arg(long, value_name = "FILE", group = "file")]
        certificate: Option<PathBuf>,
        /// A public key, in PEM
        #[arg(long, value_name = "FILE", group = "file")]
        key: Option<PathBuf>,
        /// Trust it for these sources only, and require it of them; may be repeated
        #[arg(long = "for", value_name = "GLOB")]
        sources: Vec<String>,
    },
    /// Show the trusted signers
    #[command(alias = "ls")]
    List,
    /// Stop trusting a signer
    #[command(alias = "rm")]
    Remove { name: Name },
}

impl TrustCommand {
    /// Runs the subcommand, and prints its report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        ui.show(&match self {
            Self::Add { name, certificate, key, sources } => {
                let file = key.map_or_else(
                    || SignerFile::Certificate(certificate.unwrap_or_default()),
                    SignerFile::Key,
                );
                trust::add(context, name, &file, &sources)?
            }
            Self::List => trust::list(context)?,
            Self::Remove { name } => trust::remove(context, name)?,
        })
    }
}

impl Render for TrustReport {
    fn render(&self, page: &mut TerminalOutput) {
        let sources = |it: &SignerView| {
            if it.sources.is_empty() { "any source".to_owned() } else { it.sources.join(", ") }
        };
        let row = |it: &SignerView| {
            let keys: Vec<_> =
                it.fingerprints.iter().map(|key| format!("{:.23}", key.to_string())).collect();
            [it.name.to_string(), sources(it), keys.join(", "), it.subjects.join("; ")]
        };
        if let Some(added) = self.signers.iter().find(|it| Some(&it.name) == self.added.as_ref()) {
            page.done("Trusting", format_args!("`{}` for {}", added.name, sources(added)));
        } else if let Some(name) = &self.removed {
            page.done("Removed", format_args!("the signer `{name}`"));
        } else if self.signers.is_empty() {
            page.line("No signer is trusted.");
        } else {
            page.table(["NAME", "FOR", "KEY", "SUBJECT"], self.signers.iter().map(row));
        }
        self.native.iter().for_each(|problem| page.warn(problem));
    }
}

// The arguments of `spm sign`.
#[derive(Args)]
pub struct SignArgs {
    /// A skill's or a plugin's folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Your EC private key, in PEM
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

impl SignArgs {
    /// Signs the folder, and prints the report.
    pub fn run(self, context: &Context, ui: &Ui) -> Result<ExitStatus> {
        ui.show(&sign(context, &self.path, &self.key)?)
    }
}

impl Render for SignReport {
    fn render(&self, page: &mut TerminalOutput) {
        page.done(
            "Signed",
            format_args!("{} in {}", count(self.files.len(), "file"), self.signature.display()),
        );
        if !self.ignored.is_empty() {
            page.warn(format_args!(
                "not signed, since they are ignored or private: {}",
                some_of(&self.ignored, 8)
            ));
        }
    }
}
