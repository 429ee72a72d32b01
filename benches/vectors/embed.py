"""Embeds short passages of a folder of skills with all-MiniLM-L6-v2: embed.py SKILLS MODEL COUNT OUT."""

import random
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

WORDS = 8
FEWEST_WORDS = 4
TOKENS = 25
BATCH = 64


def passages(skills: Path) -> list[str]:
    """Distinct pieces of lines that do not overlap, in a fixed random order."""
    found = set()
    for file in skills.rglob("*.md"):
        for line in file.read_text("utf-8", errors="replace").lower().splitlines():
            words = [word for word in line.split() if any(map(str.isalnum, word))]
            found.update(" ".join(words[at : at + WORDS]) for at in range(0, len(words) - FEWEST_WORDS + 1, WORDS))
    ordered = sorted(found)
    random.Random(0).shuffle(ordered)
    return ordered


def embed(model: Path, texts: list[str]) -> np.ndarray:
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model / "model_quantized.onnx", options)
    tokens = [tokenizer.encode(text).ids for text in texts]
    vectors = np.zeros((len(texts), 384), np.float32)
    # A batch holds texts of one length, so it needs no padding.
    for length in set(map(len, tokens)):
        rows = [row for row, ids in enumerate(tokens) if len(ids) == length]
        for at in range(0, len(rows), BATCH):
            batch = rows[at : at + BATCH]
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[batch] = session.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    skills, model, count, out = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4])
    texts = passages(skills)
    if len(texts) < count:
        sys.exit(f"{skills} yields {len(texts):,} passages, and {count:,} are needed")
    unfinished = out.with_suffix(".part")
    embed(model, texts[:count]).tofile(unfinished)
    unfinished.rename(out)


if __name__ == "__main__":
    main()
