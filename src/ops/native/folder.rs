//! One pass over one client's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::copy::{self, Mark};
use super::record::{Folder, Seen};
use super::{Outcome, Problem, project_root};
use crate::base::error::{IfFound, Result};
use crate::base::path::symlink_folder;
use crate::base::user_file::follow_links;
use crate::skill::bundle;
use crate::skill::store::{Installed, Store};

/// Where copies are made and discarded, so that none is ever seen in part.
const SCRATCH: &str = ".spm-staging";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// After a change: looks closely only at the skills that changed.
    Follow,
    Thorough,
    DryRun,
    /// A dry run in which whatever it would do is a problem.
    Check,
}

impl Mode {
    pub fn asked(dry_run: bool) -> Self {
        if dry_run { Self::DryRun } else { Self::Thorough }
    }

    fn writes(self) -> bool {
        matches!(self, Self::Follow | Self::Thorough)
    }
}

/// What has a skill's name in the folder.
enum Entry {
    Vacant,
    Link { current: bool },
    Copy(Mark),
    Foreign,
}

pub struct Pass<'a> {
    store: &'a Store,
    folder: &'a mut Folder,
    mode: Mode,
    /// The folder, with links followed.
    real: PathBuf,
    links_into: PathBuf,
    outcome: Outcome,
}

impl<'a> Pass<'a> {
    pub fn run(
        store: &'a Store,
        folder: &'a mut Folder,
        skills: &[Installed],
        mode: Mode,
    ) -> Outcome {
        let location = folder.location(store);
        let outcome = Outcome { folder: location, skills: 0, changed: false, problems: Vec::new() };
        let (real, links_into) = Default::default();
        let mut pass = Self { store, folder, mode, real, links_into, outcome };
        if let Err(error) = pass.all(skills) {
            pass.folder.seen.clear();
            pass.outcome.problems.push(Problem::failed(&pass.outcome.folder, error));
        }
        pass.outcome
    }

    fn all(&mut self, skills: &[Installed]) -> Result<()> {
        self.real = follow_links(&self.outcome.folder)?;
        self.links_into = links_into(self.store, &self.real);
        self.sweep()?;
        let entries = fs_err::read_dir(&self.real).if_found()?.into_iter().flatten();
        let mut others = BTreeSet::new();
        for entry in entries {
            others.extend(entry?.file_name().into_string());
        }

        let mut seen = BTreeMap::new();
        for skill in skills
            .iter()
            .filter(|skill| skill.enabled && !skill.card().persona && skill.folder.is_dir())
        {
            let name = skill.name().folder();
            others.remove(&name);
            match self.place(skill, &name) {
                Ok(now) => seen.extend([(skill.name().clone(), now)]),
                Err(error) => self.fail(&name, error),
            }
        }
        self.folder.is_clear = seen.is_empty();
        for name in others {
            if let Err(error) = self.withdraw(&name) {
                self.folder.is_clear = false;
                self.fail(&name, error);
            }
        }
        (self.folder.seen, self.folder.links_into) = (seen, Some(self.links_into.clone()));
        self.sweep()?;
        if self.folder.clients.is_empty() && self.mode.writes() {
            // An empty folder left behind would make the client look installed.
            let mut created = self.real.ancestors().take(self.folder.steps_created);
            let _kept_if_in_use =
                created.try_for_each(|it| fs_err::remove_dir(it).if_found().map(drop));
        }
        Ok(())
    }

    fn place(&mut self, skill: &Installed, name: &str) -> Result<Seen> {
        let (path, key) = (self.real.join(name), skill.receipt.key());
        let before = self.folder.seen.get(skill.name()).copied();
        let before = before.filter(|seen| seen.key == key && self.mode == Mode::Follow);
        match self.entry(name)? {
            Entry::Link { current: true } if !self.folder.copies => {}
            // A linked skill's other files change without its key.
            Entry::Copy(_) if before.is_some() && !skill.folder.is_symlink() => {}
            Entry::Copy(mark) if mark.is_edited(&path)? => {
                if before.is_none() {
                    self.warn(name, "this copy was edited by hand, so it is not updated; move it away to get spm's");
                }
            }
            Entry::Copy(mark) if mark.is_of(skill)? && !self.would_link(name)? => {}
            // The very folder that `spm link` was given.
            Entry::Foreign if follow_links(&path).ok() == Some(follow_links(&skill.folder)?) => {}
            Entry::Foreign => {
                if before.is_none_or(|seen| seen.readable) {
                    self.warn(name, "the name is taken by a skill that spm did not put here, so it is left alone; spm's is offered through the server");
                }
                return Ok(Seen { key, readable: false });
            }
            Entry::Vacant | Entry::Link { .. } | Entry::Copy(_) => {
                if self.may_change(name, "missing or out of date") {
                    self.put(skill, name)?;
                }
            }
        }
        self.outcome.skills += 1;
        let readable =
            before.is_some_and(|seen| seen.readable) || bundle::frontmatter(skill).is_ok();
        Ok(Seen { key, readable })
    }

    fn withdraw(&mut self, name: &str) -> Result<()> {
        let path = self.real.join(name);
        match self.entry(name)? {
            Entry::Vacant | Entry::Foreign => {}
            Entry::Copy(mark) if mark.is_edited(&path)? => {
                self.warn(name, "this copy was edited by hand, so it stays, as your own skill");
                if self.mode.writes() {
                    copy::disown(&path)?;
                }
            }
            Entry::Link { .. } | Entry::Copy(_) => {
                if self.may_change(name, "left over from a skill that is gone or disabled") {
                    fs_err::rename(path, self.scratch("old", name)?)?;
                }
            }
        }
        Ok(())
    }

    fn entry(&self, name: &str) -> Result<Entry> {
        let path = self.real.join(name);
        let Some(about) = fs_err::symlink_metadata(&path).if_found()? else {
            return Ok(Entry::Vacant);
        };
        if !about.is_symlink() {
            return Ok(Mark::read(&path, self.store.scope).map_or(Entry::Foreign, Entry::Copy));
        }
        let target = fs_err::read_link(&path)?;
        let current = target == self.links_into.join(name);
        let former = self.folder.links_into.as_ref().is_some_and(|old| target == old.join(name));
        Ok(if current || former { Entry::Link { current } } else { Entry::Foreign })
    }

    fn put(&self, skill: &Installed, name: &str) -> Result<()> {
        let (path, new) = (self.real.join(name), self.scratch("new", name)?);
        if self.folder.copies || symlink_folder(&self.links_into.join(name), &new).is_err() {
            copy::write(skill, &new)?;
        }
        fs_err::rename(&path, self.scratch("old", name)?).if_found()?;
        Ok(fs_err::rename(new, path)?)
    }

    /// Whether a copy should give way to a link, which only trying one can tell.
    fn would_link(&self, name: &str) -> Result<bool> {
        Ok(self.mode == Mode::Thorough
            && !self.folder.copies
            && symlink_folder(&self.links_into.join(name), &self.scratch("trial", name)?).is_ok())
    }

    fn scratch(&self, purpose: &str, name: &str) -> Result<PathBuf> {
        let folder = self.real.join(SCRATCH).join(purpose);
        fs_err::create_dir_all(&folder)?;
        Ok(folder.join(name))
    }

    fn sweep(&self) -> Result<()> {
        if self.mode.writes() {
            fs_err::remove_dir_all(self.real.join(SCRATCH)).if_found()?;
        }
        Ok(())
    }

    fn may_change(&mut self, name: &str, why: &str) -> bool {
        self.outcome.changed = true;
        if self.mode == Mode::Check {
            let message = format_args!("{why}; `spm reindex` puts it right");
            let problem = Problem::new(&self.outcome.folder.join(name), message);
            self.outcome.problems.push(Problem { mendable: true, ..problem });
        }
        self.mode.writes()
    }

    fn warn(&mut self, name: &str, message: &str) {
        self.outcome.problems.push(Problem::new(&self.outcome.folder.join(name), message));
    }

    fn fail(&mut self, name: &str, error: crate::base::error::Error) {
        self.outcome.problems.push(Problem::failed(&self.outcome.folder.join(name), error));
    }
}

/// Within a project links are relative, so they survive a move or a mount. Elsewhere they are
/// absolute, so they survive the folder's move into dotfiles.
fn links_into(store: &Store, real: &Path) -> PathBuf {
    let skills = store.skills_folder();
    let relative = project_root(store).and_then(|root| {
        let up: PathBuf = real.strip_prefix(root).ok()?.iter().map(|_| "..").collect();
        Some(up.join(skills.strip_prefix(root).ok()?))
    });
    relative.unwrap_or(skills)
}
