"""The vector index alone, against faiss HNSW at the same recall."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.request import urlopen

from harness.context import Context
from harness.errors import require
from harness.peers import FAISS, ONNXRUNTIME
from harness.report import Row, Target, better_by

PACKAGE = Path(__file__).resolve().parent.parent / "vectors"
PASSAGES = 101_000
LEAST_RECALL = 0.98
MODEL = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9"
MODEL_FILES = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}


class Case(NamedTuple):
    kind: Literal["MiniLM", "synthetic"]
    vectors: int
    dimensions: int
    batch: int | None = None
    method: Literal["default", "scan", "graph"] = "default"

    def __str__(self) -> str:
        batches = f", added {self.batch} at a time" if self.batch else ""
        method = "" if self.method == "default" else f", {self.method} forced"
        return f"{self.vectors:,} {self.kind} × {self.dimensions}{batches}{method}"


CASES: dict[Case, Target | None] = {
    Case("MiniLM", 10_000, 384): better_by(3),
    Case("MiniLM", 100_000, 384): better_by(1.5),
    Case("MiniLM", 10_000, 384, batch=100): None,
    Case("MiniLM", 10_000, 384, method="graph"): None,
    Case("MiniLM", 100_000, 384, method="graph"): None,
    Case("MiniLM", 10_000, 128): None,
    Case("MiniLM", 100_000, 128): None,
    Case("synthetic", 10_000, 128): None,
}
LARGE = Case("synthetic", 1_000_000, 128)


def prepare(peers: Path) -> None:
    """Builds the measuring program and fetches the 8-bit model, which embeds faster than spm's own."""
    flags = ["--quiet", "--release", "--locked", "--examples", "--target-dir=target"]
    build = subprocess.call(["cargo", "build", *flags], cwd=PACKAGE)
    require(build == 0, f"could not build {PACKAGE}")
    (peers / "vectors").mkdir(parents=True, exist_ok=True)
    for name, digest in MODEL_FILES.items():
        file = peers / "vectors" / Path(name).name
        if not file.exists() or hashlib.sha256(file.read_bytes()).hexdigest() != digest:
            with urlopen(f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co')}/{MODEL}/{name}", timeout=60) as got:
                content = got.read()
            require(hashlib.sha256(content).hexdigest() == digest, f"{name} is not the pinned file")
            file.write_bytes(content)


def run(context: Context) -> list[Row]:
    cases = CASES | ({LARGE: None} if context.large else {})
    sandbox = context.sandbox()
    sandbox.env["OMP_NUM_THREADS"] = "1"
    program = PACKAGE / "target/release/examples/vectors-bench"
    compare = [FAISS.python(context.peers), PACKAGE / "compare.py", program, _embeddings(context)]
    lines = sandbox.run(*compare, *map(json.dumps, cases)).stdout.splitlines()
    rows = []
    for (case, target), result in zip(cases.items(), map(json.loads, lines), strict=True):
        recall = result["recall"]
        require(not target or recall >= LEAST_RECALL, f"recall is only {recall:.3f} on {case}")
        print(f"{case}: spm built it in {result['build']:.2f} CPU seconds", file=sys.stderr)
        baseline = f"{FAISS}, ef {result['ef']}, recall {result['faiss_recall']:.3f}"
        rows.append(Row(f"{case}, recall {recall:.3f}", result["spm"], baseline, result["faiss"], target, "µs"))
    return rows


def _embeddings(context: Context) -> Path:
    """The file of real vectors, made once for each state of the corpus and of the script."""
    folder, script = context.peers / "vectors", PACKAGE / "embed.py"
    digest = hashlib.sha256()
    for source in [script, *sorted(context.corpus.folder.rglob("*.md"))]:
        digest.update(source.read_bytes())
    file = folder / f"{digest.hexdigest()[:16]}-{PASSAGES}.f32"
    if not file.exists():
        python = ONNXRUNTIME.python(context.peers)
        context.sandbox().run("nice", python, script, context.corpus.folder, folder, str(PASSAGES), file)
    return file
