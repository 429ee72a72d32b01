"""The embedding model, which spm pulls once and the suites share."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .errors import require
from .sandbox import Sandbox

PROXY_VARIABLES = {"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"}
NETWORK_VARIABLES = PROXY_VARIABLES | {"HF_ENDPOINT", "SSL_CERT_FILE", "SSL_CERT_DIR"}


def folder(peers: Path) -> Path:
    return peers / "model"


def pull(spm: Path, peers: Path) -> None:
    network = {name: value for name, value in os.environ.items() if name.upper() in NETWORK_VARIABLES}
    with tempfile.TemporaryDirectory(prefix="spm-bench-") as scratch:
        env = Sandbox(Path(scratch)).env | network | {"SPM_MODEL": str(folder(peers))}
        status = subprocess.call([spm, "model", "pull", "--to", folder(peers)], env=env, stdout=sys.stderr)
    require(status == 0, "could not pull the model")
