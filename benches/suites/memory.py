"""Memory: a whole recall among many, start-up beside them, and how much of the engine's ranking recall keeps."""

import json
import math
import random
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from harness import spm
from harness.context import Context
from harness.errors import require
from harness.mcp import Client
from harness.report import QUALITY, Row, better_by, within
from harness.sandbox import Sandbox
from harness.timing import interleave

from .documents import CALLS, PINGS, ROUNDS, flat, passages_of, ping_round, queries_for, queries_of_round

MEMORIES = 100_000
TOOLS = ("--tools", "all")


def run(context: Context) -> list[Row]:
    rows = _speed(context)
    if context.labelled:
        for model in ["off", *([str(context.model)] if context.model else [])]:
            rows += _quality(context, context.labelled, model)
    return rows


def _home(context: Context, memories: list[dict[str, Any]], model: str = "off") -> Sandbox:
    home = context.sandbox()
    home.env["SPM_MODEL"] = model
    (home.cwd / "all.json").write_text(json.dumps({"version": 1, "memories": memories}))
    home.run(context.spm, "memory", "import", "all.json")
    home.run(context.spm, "reindex")
    return home


def _speed(context: Context) -> list[Row]:
    """Each memory is about 200 characters from a skill. Recall is in its default mode, which counts each use."""
    texts = [passage[start : start + 200] for passage in passages_of(context) for start in (0, 200)]
    queries = queries_for(texts[:MEMORIES])
    full = _home(context, [{"id": str(at), "text": texts[at % len(texts)]} for at in range(MEMORIES)])
    empty = context.sandbox()

    def recall(client: Client, number: int) -> list[float]:
        replies = [client.call("memory_recall", query=query) for query in queries_of_round(queries, number)]
        times = [reply.seconds for reply in replies if reply.json()["results"]]
        require(len(times) >= CALLS * 0.9, f"{CALLS - len(times)} of {CALLS} recalls found nothing")
        return times

    def start(home: Sandbox, _: int) -> float:
        with spm.serve(context, home, *TOOLS) as client:
            return client.startup

    with spm.serve(context, full, *TOOLS) as client:
        calls, pings = interleave(ROUNDS, partial(recall, client), partial(ping_round, client))
    slow, quick = interleave(31, partial(start, full), partial(start, empty))
    return [
        Row(f"Keyword recall, {MEMORIES:,} memories", flat(calls), "`ping`", flat(pings), within(PINGS)),
        Row(f"Spawn to `initialize`, {MEMORIES:,} memories", slow, "spm, none", quick, within(1.2)),
    ]


def _quality(context: Context, folder: Path, model: str) -> list[Row]:
    documents, queries = (list(map(json.loads, (folder / name).open())) for name in ("corpus.jsonl", "queries.jsonl"))
    relevant: dict[str, set[str]] = {}
    for query, document, _ in (line.split("\t") for line in (folder / "qrels.tsv").read_text().splitlines()[1:]):
        relevant.setdefault(query, set()).add(document)

    def ndcg(client: Client, tool: str) -> list[float]:
        def of(query: dict[str, str]) -> float:
            hits, wanted = client.call(tool, query=query["text"], top_k=10).json()["results"], relevant[query["_id"]]
            gain = sum(1 / math.log2(rank + 2) for rank, hit in enumerate(hits) if hit["id"] in wanted)
            return gain / sum(1 / math.log2(rank + 2) for rank in range(min(10, len(wanted))))

        return [mean(map(of, queries))]

    chance, now = random.Random(0), datetime.now(UTC)
    plain = [{"id": document["_id"], "text": f"{document['title']}: {document['text']}"} for document in documents]
    varied = [
        {
            **memory,
            "importance": chance.uniform(0.05, 10),
            "created_at": (now - timedelta(days=chance.uniform(0, 365))).isoformat(),
        }
        for memory in plain
    ]
    home = _home(context, plain, model)
    with spm.serve(context, home, *TOOLS) as client, spm.serve(context, _home(context, varied, model), *TOOLS) as other:
        for memory in plain:
            client.call("engine_ingest", id=memory["id"], content=memory["text"])
        home.run(context.spm, "reindex")
        engine, mode = ndcg(client, "engine_hybrid_search"), "keyword" if model == "off" else "hybrid"
        return [
            Row(f"{folder.name}, {mode}{note}", ndcg(server, "memory_recall"), "The engine", engine, better_by(0.95), QUALITY)
            for note, server in (("", client), (", random importance and age", other))
        ]
