//! What every operation needs: the environment, spm's folders and a way to show progress.

use std::sync::Arc;

use crate::base::env::{Dirs, Env};
use crate::base::error::Result;
use crate::base::progress::Progress;

pub struct Context {
    pub env: Env,
    pub dirs: Dirs,
    pub offline: bool,
    pub progress: Arc<dyn Progress>,
}

impl Context {
    pub fn new(env: Env, offline: bool, progress: Arc<dyn Progress>) -> Result<Self> {
        Ok(Self { dirs: env.dirs()?, env, offline, progress })
    }
}
