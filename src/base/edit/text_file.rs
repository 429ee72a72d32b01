//! A person's text file, written back in the encoding that it came in.

use std::path::Path;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::base::error::{Code, Error, IfFound, Result};
use crate::base::text;
use crate::base::user_file::UserFile;

pub struct TextFile {
    file: UserFile,
    text: Option<String>,
    /// The encoding that the byte-order mark names, if there is a mark.
    marked: Option<&'static Encoding>,
}

impl TextFile {
    pub fn lock(path: &Path, locks: &Path) -> Result<Self> {
        let file = UserFile::lock(path, locks)?;
        let bytes = file.read()?;
        let marked = bytes.as_deref().and_then(Encoding::for_bom).map(|(encoding, _)| encoding);
        let text = bytes.map(|bytes| decode(path, &bytes)).transpose()?;
        Ok(Self { file, text, marked })
    }

    /// `None` if the file does not exist.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    pub fn replace(&self, text: &str) -> Result<()> {
        let Some(encoding) = self.marked else { return self.file.replace(text.as_bytes()) };
        let text = format!("\u{feff}{text}");
        let bytes = if encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        };
        self.file.replace(&bytes)
    }
}

/// Reads without the lock. `None` if the file does not exist.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    fs_err::read(path).if_found()?.map(|bytes| decode(path, &bytes)).transpose()
}

fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let invalid = |error| Error { code: Code::InvalidConfig, ..error }.about(path.display());
    Ok(text::decode(bytes).map_err(invalid)?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_encoding_survives() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("file");
        let cases: [(&[u8], &[u8]); 4] = [
            (b"a", b"\xc3\xa9"),
            (b"\xef\xbb\xbfa", b"\xef\xbb\xbf\xc3\xa9"),
            (b"\xff\xfea\0", b"\xff\xfe\xe9\0"),
            (b"\xfe\xff\0a", b"\xfe\xff\0\xe9"),
        ];
        for (before, after) in cases {
            std::fs::write(&path, before).unwrap();
            let file = TextFile::lock(&path, &root.path().join("locks")).unwrap();
            assert_eq!(file.text(), Some("a"));
            file.replace("é").unwrap();
            assert_eq!(std::fs::read(&path).unwrap(), after);
        }
    }
}
