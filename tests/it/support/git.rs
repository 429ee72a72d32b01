//! Real repositories in the working folder, which can stand in for remote ones.

use std::path::PathBuf;

use super::User;

pub struct Repo<'a> {
    user: &'a User,
    pub path: PathBuf,
    pub url: String,
}

impl User {
    /// Commits whatever `folder` holds, on `main`.
    pub fn repo(&self, folder: &str) -> Repo<'_> {
        let path = self.cwd.join(folder);
        let url = url::Url::from_file_path(&path).unwrap().into();
        let repo = Repo { user: self, path, url };
        repo.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        repo.git(&["config", "uploadpack.allowFilter", "true"]);
        repo.commit();
        repo
    }

    pub fn git_config(&self, key: &str, value: &str) {
        let status = self.program("git").args(["config", "--global", "--add", key, value]).status();
        assert!(status.unwrap().success());
    }
}

impl Repo<'_> {
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.user.program("git");
        git.current_dir(&self.path).args(["-c", "user.name=T", "-c", "user.email=t@example.com"]);
        let output = git.args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Commits every change and gives the commit's id.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Makes the user's git come here for `url`.
    pub fn stand_in_for(&self, url: &str) {
        self.user.git_config(&format!("url.{}.insteadOf", self.url), url);
    }
}
