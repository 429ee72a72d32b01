"""The tools that spm is compared with, pinned, and their installation."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .errors import require
from .sandbox import Arg


@dataclass(frozen=True)
class Peer:
    """A package whose program has the package's name. `pins` hold the dependencies that decide its speed."""

    registry: Literal["pypi", "npm"]
    package: str
    version: str
    pins: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.package} {self.version}"

    def program(self, peers: Path) -> Path:
        return self._folder(peers) / ("bin" if self.registry == "pypi" else "node_modules/.bin") / self.package

    def python(self, peers: Path) -> Path:
        """The interpreter that can import a peer that is a library."""
        return self._folder(peers) / "bin/python"

    def install(self, peers: Path) -> None:
        """Installs the peer under `peers`, unless an earlier run finished doing so."""
        folder = self._folder(peers)
        finished = folder / ".installed"
        if finished.exists():
            return
        print(f"Installing {self} in {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        for step in self._steps(folder):
            require(subprocess.run(step, stdout=sys.stderr, check=False).returncode == 0, f"could not install {self}")
        finished.touch()

    def _folder(self, peers: Path) -> Path:
        return peers / f"{self.package}-{self.version}"

    def _steps(self, folder: Path) -> list[list[Arg]]:
        if self.registry == "npm":
            wanted = [f"{self.package}@{self.version}", *self.pins]
            return [
                ["npm", "install", "--loglevel=warn", "--no-audit", "--ignore-scripts", "--prefix", folder, *wanted]
            ]
        wanted = [f"{self.package}=={self.version}", *self.pins]
        return [[sys.executable, "-m", "venv", folder], [folder / "bin/pip", "install", "--quiet", *wanted]]


@dataclass(frozen=True)
class SpecMem(Peer):
    """It needs torch and a model. PyPI's torch loads CUDA, which would count against it, so conda-forge's is used."""

    def server(self, peers: Path) -> Path:
        return self._folder(peers) / "bin/specmem-mcp"

    def model_cache(self, peers: Path) -> Path:
        return self._folder(peers) / "huggingface"

    def _steps(self, folder: Path) -> list[list[Arg]]:
        fetch = "import sentence_transformers as s; s.SentenceTransformer('sentence-transformers/all-MiniLM-L6-v2')"
        return [
            ["rm", "-r", folder],
            ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "python=3.12", "pip", "pytorch-cpu"],
            [folder / "bin/pip", "install", "--quiet", f"{self.package}[local]=={self.version}", *self.pins],
            ["env", f"HF_HOME={folder / 'huggingface'}", folder / "bin/python", "-c", fetch],
        ]


SPECMEM = SpecMem("pypi", "specmem", "0.2.2", pins=("lancedb==0.42.1", "sentence-transformers==6.3.0"))
SKILLPORT = Peer("pypi", "skillport-mcp", "1.1.2", pins=("fastmcp==4.2.10", "lancedb==0.42.1"))
ONNXRUNTIME = Peer("pypi", "onnxruntime", "1.32.0", pins=("numpy==2.4.6", "tokenizers==0.23.3"))
APM = Peer("pypi", "apm-cli", "0.35.0")
FAISS = Peer("pypi", "faiss-cpu", "1.16.1", pins=("numpy==2.4.6",))
VERCEL_SKILLS = Peer("npm", "skills", "1.7.4")
