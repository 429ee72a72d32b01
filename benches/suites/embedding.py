"""Embedding queries and passages, against onnxruntime on the same model file."""

import json
from pathlib import Path
from statistics import median
from typing import Any

from harness import model
from harness.context import Context
from harness.errors import require
from harness.peers import ONNXRUNTIME
from harness.report import Row, within
from harness.timing import interleave

ROUNDS = 5
# Words in a text and texts in a round: about 22 tokens, and more than the 256 that the model reads.
SHAPES = ((17, 40), (260, 8))
PEER_SCRIPT = Path(__file__).with_name("embedding_peer.py")

Answer = dict[str, Any]


def run(context: Context) -> list[Row]:
    words = [word for skill in context.corpus.take(100) for word in skill.body.split() if word.isalpha()]
    rows: list[Row] = []
    for length, count in SHAPES:
        require(len(words) >= length * count, "the skills hold too little prose to embed")
        rows += _compare(context, [" ".join(words[n * length : (n + 1) * length]) for n in range(count)])
    return rows


def _compare(context: Context, texts: list[str]) -> list[Row]:
    folder = model.folder(context.peers)
    sandbox = context.sandbox()
    sandbox.env["SPM_MODEL"] = str(folder)
    file = sandbox.cwd / "texts"
    file.write_text("\n".join(texts), "utf-8")
    ours, theirs = interleave(
        ROUNDS,
        lambda _: sandbox.json(context.spm, "bench", "embed", file),
        # -I keeps the suites beside the script from being imported in place of libraries.
        lambda _: json.loads(sandbox.run(ONNXRUNTIME.python(context.peers), "-I", PEER_SCRIPT, folder, file).stdout),
    )
    for own, other in zip(ours[0]["vectors"], theirs[0]["vectors"], strict=True):
        cosine = sum(a * b for a, b in zip(own, other, strict=True))
        require(cosine >= 0.99, f"spm and onnxruntime agree only to a cosine of {cosine:.3f}")

    def each(answers: list[Answer]) -> list[float]:
        return [seconds for answer in answers for seconds in answer["embed_seconds"]]

    def bulk(answers: list[Answer]) -> list[float]:
        return [answer["embed_all_seconds"] / len(texts) for answer in answers]

    size, peer = f"{median(ours[0]['tokens']):.0f} tokens", str(ONNXRUNTIME)
    return [
        Row(f"A text of {size}, one thread", each(ours), peer, each(theirs), within(1.5)),
        Row(f"A text of {size}, in bulk on every core", bulk(ours), peer, bulk(theirs), within(1.5)),
    ]
