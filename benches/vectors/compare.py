"""Times spm's vector index beside faiss and prints a line of JSON for each case: compare.py PROGRAM REAL CASE..."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import faiss
import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent))
from harness.timing import interleave

QUERIES = 1000
ROUNDS = 7
K = 10
CENTRES = 50
MOST_EF = 2048
# As in spm; with its default of 40, faiss searches more slowly.
BUILD_BEAM = 96
# Thresholds for a graph that no set reaches, and that every set does.
GRAPH_FROM = {"scan": [str(2**40)], "graph": ["1"], "default": []}

# Runs every query, giving the CPU seconds for one and the rows found.
Search = Callable[[], tuple[float, np.ndarray]]


@cache
def data(real: Path, kind: str, count: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """The vectors to index, and queries that are not among them."""
    chance = np.random.default_rng(0)
    if kind == "MiniLM":
        rows = np.fromfile(real, np.float32).reshape(-1, 384)[: QUERIES + count]
        if dimensions < 384:
            rows = rows @ np.linalg.qr(chance.standard_normal((384, dimensions)))[0]
    else:
        centres = chance.standard_normal((CENTRES, dimensions), np.float32)
        rows = centres[chance.integers(CENTRES, size=QUERIES + count)]
        rows += chance.standard_normal(rows.shape, np.float32)
    rows = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)
    return rows[QUERIES:], rows[:QUERIES]


@cache
def hnsw(real: Path, kind: str, count: int, dimensions: int) -> faiss.IndexHNSWFlat:
    index = faiss.IndexHNSWFlat(dimensions, 16, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction = BUILD_BEAM
    index.add(data(real, kind, count, dimensions)[0])
    return index


def recall_meter(vectors: np.ndarray, queries: np.ndarray) -> Callable[[Search], float]:
    """A row counts if it is as near as the true tenth, so that ties are fair."""
    tenth = faiss.knn(queries, vectors, K, faiss.METRIC_INNER_PRODUCT)[0][:, -1:]

    def recall(search: Search) -> float:
        found = search()[1]
        return float(np.mean((found >= 0) & (np.einsum("qkd,qd->qk", vectors[found], queries) >= tenth - 1e-6)))

    return recall


@contextmanager
def spm(program: str, vectors: np.ndarray, queries: np.ndarray, *options: str) -> Iterator[tuple[Search, float]]:
    """The search, and the CPU seconds that building took."""
    with tempfile.TemporaryDirectory() as folder:
        vectors.tofile(f"{folder}/vectors")
        queries.tofile(f"{folder}/queries")
        files = [f"{folder}/{name}" for name in ("index", "vectors", "queries")]
        command = [program, *files, str(vectors.shape[1]), *options]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

            def search() -> tuple[float, np.ndarray]:
                print(K, file=child.stdin, flush=True)
                seconds, found = json.loads(child.stdout.readline())
                return seconds / QUERIES, np.array(found)

            yield search, float(child.stdout.readline())


def peer(index: faiss.IndexHNSWFlat, queries: np.ndarray, ef: int) -> Search:
    def search() -> tuple[float, np.ndarray]:
        index.hnsw.efSearch = ef
        # One call for all the queries, so that none pays for Python.
        began = time.thread_time()
        found = index.search(queries, K)[1]
        return (time.thread_time() - began) / QUERIES, found

    return search


def smallest_ef(reaches: Callable[[int], bool]) -> int:
    """To within 3%, or `MOST_EF` if that is not enough."""
    low, high = K - 1, 16
    while high < MOST_EF and not reaches(high):
        low, high = high, 2 * high
    while high - low > max(1, high // 32):
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high


def measure(program: str, real: Path, case: str) -> dict[str, object]:
    kind, count, dimensions, batch, method = json.loads(case)
    source = (real, kind, count, dimensions)
    (vectors, queries), index = data(*source), hnsw(*source)
    recall = recall_meter(vectors, queries)
    with spm(program, vectors, queries, str(batch or count), *GRAPH_FROM[method]) as (ours, build):
        reached = recall(ours)
        ef = smallest_ef(lambda ef: recall(peer(index, queries, ef)) >= reached)
        theirs = peer(index, queries, ef)
        own, other = interleave(ROUNDS, lambda _: ours()[0], lambda _: theirs()[0])
    return {"spm": own, "recall": reached, "build": build, "faiss": other, "ef": ef, "faiss_recall": recall(theirs)}


def main() -> None:
    faiss.omp_set_num_threads(1)
    for case in sys.argv[3:]:
        print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]), case)), flush=True)


if __name__ == "__main__":
    main()
