"""What a suite is given."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from .corpus import Corpus
from .sandbox import Sandbox


@dataclass(frozen=True)
class Context:
    spm: Path
    peers: Path
    corpus: Corpus
    scratch: Path
    model: Path | None
    chunks: int
    embedded_chunks: int
    large: bool
    specs: Path | None = None
    labelled: Path | None = None

    def folder(self) -> Path:
        """A new empty folder, removed when the run ends."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def sandbox(self) -> Sandbox:
        return Sandbox(self.folder())
