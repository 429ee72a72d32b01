//! The one revision of the model that spm downloads. A model folder is laid out as its repository is.

use std::path::{Path, PathBuf};

use crate::base::digest::Digest;

pub const NAME: &str = "all-MiniLM-L6-v2";
pub const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
pub const REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";

pub const TOKENIZER: PinnedFile = PinnedFile {
    path: "tokenizer.json",
    bytes: 711_661,
    sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
};

/// The f32 weights. The int8 file is a quarter of the size, but its vectors stray from these by a
/// cosine of down to 0.976.
pub const WEIGHTS: PinnedFile = PinnedFile {
    path: "onnx/model.onnx",
    bytes: 90_387_606,
    sha256: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
};

/// In the order that they are put in place: the weights mark a folder as pulled, so they come last.
pub const FILES: [PinnedFile; 2] = [TOKENIZER, WEIGHTS];

#[derive(Clone, Copy)]
pub struct PinnedFile {
    pub path: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
}

impl PinnedFile {
    pub fn within(&self, folder: &Path) -> PathBuf {
        folder.join(self.path)
    }

    pub fn has(&self, digest: Digest) -> bool {
        digest.hex() == self.sha256
    }
}
