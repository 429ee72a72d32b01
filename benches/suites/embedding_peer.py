"""What `spm bench embed` does, on onnxruntime. Run by the peer's Python: embedding_peer.py MODEL FILE."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer


def main(model: Path, file: Path) -> None:
    lines = file.read_text("utf-8").splitlines()
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    options = SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(model / "onnx/model.onnx", options)

    def embed(text: str) -> list[float]:
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).tolist()

    embed_seconds: list[float] = []
    for line in lines:
        began = time.perf_counter()
        embed(line)
        embed_seconds.append(time.perf_counter() - began)

    # onnxruntime releases Python's lock while it runs.
    began = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        vectors = list(pool.map(embed, lines))
    embed_all_seconds = time.perf_counter() - began

    times = {"embed_seconds": embed_seconds, "embed_all_seconds": embed_all_seconds}
    json.dump({**times, "vectors": vectors}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
