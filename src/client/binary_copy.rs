//! The copy of spm that clients start when spm itself was run from a package runner's cache, which
//! may be emptied at any time.

use std::io;
use std::path::{Path, PathBuf};

use semver::Version;

use crate::base::digest::Digest;
use crate::base::durable::sync_folder;
use crate::base::env::{Env, Os};
use crate::base::error::{IfFound, Result};
use crate::base::lock::FileLock;
use crate::base::rename;
use crate::base::user_file::{self, STAGED_PREFIX};

/// The name of the npm package that holds the launcher.
const NPM_LAUNCHER: &str = "spm-skills";

/// Whether the running binary is in a folder that its package manager may delete or rename.
pub fn runs_from_cache(env: &Env) -> bool {
    let binary = dunce::canonicalize(&env.exe).unwrap_or_else(|_| env.exe.clone());
    is_in_node_cache(&binary) || is_in_python_cache(&binary)
}

/// Only `npm install --global` gives the binary a lasting path, inside the launcher's package. npx,
/// pnpm, Bun and Yarn put it beside that package, mostly under a hash or a version.
fn is_in_node_cache(binary: &Path) -> bool {
    let has = |name: &str| binary.iter().any(|part| part == name);
    let in_launcher = Path::new(NPM_LAUNCHER).join("node_modules");
    // The binary is `PACKAGE/bin/spm`.
    let is_global = binary.ancestors().nth(3).is_some_and(|folder| {
        folder.ends_with(&in_launcher)
            && folder.ancestors().nth(2).is_some_and(|above| above.ends_with("node_modules"))
    });
    has("node_modules") && (!is_global || has("_npx"))
}

/// uvx and `pipx run` make a virtual environment under a folder that is tagged as a cache. The
/// environment's own tag proves nothing, since uv gives one to those that last too.
fn is_in_python_cache(binary: &Path) -> bool {
    binary.ancestors().nth(2).is_some_and(|environment| {
        environment.join("pyvenv.cfg").is_file()
            && environment.ancestors().skip(1).any(|folder| folder.join("CACHEDIR.TAG").is_file())
    })
}

/// Brings the copy up to date if spm runs from a cache. Returns the copy's path if it was written.
pub fn copy_if_cached(env: &Env) -> Result<Option<PathBuf>> {
    if !runs_from_cache(env) {
        return Ok(None);
    }
    let copy = BinaryCopy::new(env)?;
    Ok(copy.update(env)?.then_some(copy.path))
}

/// The copy in spm's data folder, which need not exist yet.
pub struct BinaryCopy {
    pub path: PathBuf,
    folder: PathBuf,
}

impl BinaryCopy {
    /// Locates the copy.
    pub fn new(env: &Env) -> Result<Self> {
        let folder = env.dirs()?.data.join("bin");
        let path = folder.join(if env.os == Os::Windows { "spm.exe" } else { "spm" });
        Ok(Self { path, folder })
    }

    /// The copy's version, if that is older than the running spm's.
    pub fn outdated_version(&self) -> Option<Version> {
        let version = fs_err::read_to_string(self.folder.join("version")).ok()?;
        let version = Version::parse(version.trim()).ok()?;
        (version < Version::parse(env!("CARGO_PKG_VERSION")).ok()?).then_some(version)
    }

    /// Makes this a copy of the running binary, and returns whether it was not one already.
    pub fn update(&self, env: &Env) -> Result<bool> {
        fs_err::create_dir_all(&self.folder)?;
        let _lock = FileLock::acquire(&self.folder.join("lock"))?;
        let differs = Digest::of_file(&self.path).if_found()? != Some(Digest::of_file(&env.exe)?);
        if differs {
            self.replace(env)?;
        }
        user_file::replace(&self.folder.join("version"), env!("CARGO_PKG_VERSION").as_bytes())?;
        for entry in fs_err::read_dir(&self.folder)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(STAGED_PREFIX) {
                let _it_may_still_be_running = fs_err::remove_file(entry.path());
            }
        }
        Ok(differs)
    }

    fn replace(&self, env: &Env) -> io::Result<()> {
        let mut staged =
            tempfile::Builder::new().prefix(STAGED_PREFIX).tempfile_in(&self.folder)?;
        io::copy(&mut fs_err::File::open(&env.exe)?, &mut staged)?;
        #[cfg(unix)]
        staged.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        staged.as_file().sync_all()?;
        // Windows lets a running program be renamed, but not replaced.
        let aside = staged.path().with_added_extension("old");
        let is_aside =
            env.os == Os::Windows && rename::rename(&self.path, &aside).if_found()?.is_some();
        rename::persist(staged, &self.path).inspect_err(|_| {
            if is_aside {
                let _the_first_error_says_more = rename::rename(&aside, &self.path);
            }
        })?;
        sync_folder(&self.folder)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_runners_cache_is_told_from_a_lasting_install() {
        let root = tempfile::tempdir().unwrap();
        let mut env = Env::sandbox(root.path());
        for file in [
            "uv/CACHEDIR.TAG",
            "uv/archive-v0/a1/pyvenv.cfg",
            "tools/spm-skills/CACHEDIR.TAG",
            "tools/spm-skills/pyvenv.cfg",
            "target/CACHEDIR.TAG",
        ] {
            user_file::replace(&root.path().join(file), b"").unwrap();
        }
        for (folder, expected) in [
            (".npm/_npx/a1/node_modules/spm-skills-linux-x64", true),
            (".npm/_npx/a1/node_modules/spm-skills/node_modules/spm-skills-linux-x64", true),
            ("dlx/a1/node_modules/.pnpm/p@0.2.0/node_modules/spm-skills-linux-x64", true),
            ("bunx-0-spm-skills@latest/node_modules/spm-skills-linux-x64", true),
            ("work/spm-skills/node_modules/spm-skills-linux-x64", true),
            ("lib/node_modules/spm-skills/node_modules/spm-skills-linux-x64", false),
            ("uv/archive-v0/a1", true),
            ("tools/spm-skills", false),
            ("target/x", false),
        ] {
            env.exe = root.path().join(folder).join("bin/spm");
            assert_eq!(runs_from_cache(&env), expected, "{folder}");
        }
    }

    #[test]
    fn an_update_replaces_a_different_copy_and_leaves_nothing_over() {
        for (os, name) in [(Os::Linux, "spm"), (Os::Windows, "spm.exe")] {
            let root = tempfile::tempdir().unwrap();
            let mut env = Env::sandbox(root.path());
            env.os = os;
            let copy = BinaryCopy::new(&env).unwrap();
            for (content, changes) in [("one", true), ("one", false), ("two", true)] {
                user_file::replace(&env.exe, content.as_bytes()).unwrap();
                assert_eq!(copy.update(&env).unwrap(), changes);
                assert_eq!(fs::read_to_string(&copy.path).unwrap(), content);
            }
            let files = fs::read_dir(&copy.folder).unwrap().map(|it| it.unwrap().file_name());
            let mut files: Vec<_> = files.collect();
            files.sort();
            assert_eq!(files, ["lock", name, "version"]);
        }
    }
}
