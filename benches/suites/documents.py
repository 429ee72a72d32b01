"""Whole search calls over many chunks of documents, against a ping and the query's embedding."""

import random
import re
from functools import partial
from statistics import median

from harness import spm
from harness.context import Context
from harness.errors import require
from harness.mcp import Client
from harness.report import Row, within
from harness.sandbox import Sandbox
from harness.timing import interleave

PINGS = 20
EMBEDDINGS = 1.3
ROUNDS = 10
CALLS = 50
SECTIONS_PER_FILE = 20
# Short enough that a section with its heading is one chunk.
PASSAGE = re.compile(r"[A-Za-z][ -~]{400,700} ")
PHRASE = re.compile(r"\b[A-Za-z]+(?: [A-Za-z]+){3}\b")


def run(context: Context) -> list[Row]:
    passages = passages_of(context)
    rows = [_keyword(context, passages)]
    if context.model:
        rows.append(_hybrid(context, passages, context.embedded_chunks, "chunks"))
        rows.append(_hybrid(context, phrases_of(passages), context.chunks, "chunks of four words"))
    return rows


def _keyword(context: Context, passages: list[str]) -> Row:
    queries = queries_for(passages[: context.chunks])
    with spm.serve(context, _home(context, passages, context.chunks, "off")) as client:
        calls, pings = interleave(ROUNDS, partial(_search, client, queries, "keyword"), partial(ping_round, client))
    return Row(f"Keyword call, {context.chunks:,} chunks", flat(calls), "`ping`", flat(pings), within(PINGS))


def _hybrid(context: Context, passages: list[str], count: int, what: str) -> Row:
    """The embedding's time is what a vector search of one chunk takes beyond a call that searches nothing."""
    model = str(context.model)
    queries = queries_for(passages[:count])
    many, one = _home(context, passages, count, model), _home(context, passages, 1, model)
    with spm.serve(context, many) as client, spm.serve(context, one) as small:

        def allowance(number: int) -> list[float]:
            ping = median(ping_round(client, number))
            overhead = median(small.call("engine_status").seconds for _ in range(CALLS))
            replies = [small.call("engine_search", query=query) for query in queries_of_round(queries, number)]
            return [EMBEDDINGS * (reply.seconds - overhead) + PINGS * ping for reply in replies]

        calls, allowed = interleave(ROUNDS, partial(_search, client, queries, "hybrid"), allowance)
    baseline = f"{EMBEDDINGS} embeddings and {PINGS} pings"
    return Row(f"Hybrid call, {count:,} {what}", flat(calls), baseline, flat(allowed), within(1))


def passages_of(context: Context) -> list[str]:
    bodies = (" ".join(skill.body.split()) for skill in context.corpus.originals)
    passages = [passage for body in bodies for passage in PASSAGE.findall(body)]
    require(passages, "the skills yield no passages")
    random.Random(0).shuffle(passages)
    return passages


def phrases_of(passages: list[str]) -> list[str]:
    """Distinct texts so short that very many can be embedded in minutes."""
    return list(dict.fromkeys(phrase for passage in passages for phrase in PHRASE.findall(passage)))


def _home(context: Context, passages: list[str], count: int, model: str) -> Sandbox:
    """A workspace of exactly `count` chunks, all indexed. Passages repeat when they run out."""
    home = context.sandbox()
    home.env["SPM_MODEL"] = model
    for first in range(0, count, SECTIONS_PER_FILE):
        numbers = range(first, min(first + SECTIONS_PER_FILE, count))
        sections = (f"# Part {number}\n{passages[number % len(passages)]}\n" for number in numbers)
        (home.cwd / f"{first}.md").write_text("".join(sections))
    chunks = home.json(context.spm, "docs", "add", ".")["chunks"]
    require(chunks == count, f"spm holds {chunks} chunks, not {count}")
    return home


def queries_for(passages: list[str]) -> list[str]:
    """Distinct phrases of two to eight words. A long first word is seldom a stop word."""
    chance = random.Random(0)
    phrases = set()
    for position, passage in enumerate(passages):
        phrases.update(re.findall(rf"\b[A-Za-z]{{8,}}(?: [A-Za-z]+){{{1 + position % 7}}}\b", passage))
    wanted = (ROUNDS + 1) * CALLS
    require(len(phrases) >= wanted, f"the chunks yield {len(phrases)} queries of {wanted}; ask for more chunks")
    return chance.sample(sorted(phrases), wanted)


def _search(client: Client, queries: list[str], mode: str, number: int) -> list[float]:
    """One round's times. No query is asked twice, and an empty answer is cheap, so it is never counted."""
    times = []
    for query in queries_of_round(queries, number):
        reply = client.call("engine_hybrid_search", query=query, mode=mode)
        found = reply.json()
        require(found["mode"] == mode and not found.get("pending"), f"{query!r} was not a full {mode} search")
        if found["results"]:
            times.append(reply.seconds)
    require(len(times) >= CALLS * 0.9, f"{CALLS - len(times)} of {CALLS} {mode} searches found nothing")
    return times


def queries_of_round(queries: list[str], number: int) -> list[str]:
    return queries[number * CALLS :][:CALLS]


def ping_round(client: Client, _number: int) -> list[float]:
    return [client.ping() for _ in range(CALLS)]


def flat(rounds: list[list[float]]) -> list[float]:
    return [sample for samples in rounds for sample in samples]
