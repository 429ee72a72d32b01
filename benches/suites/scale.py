"""The MCP server with 10,000 skills, against itself with 1,000."""

import random
from collections.abc import Callable

from harness import spm
from harness.context import Context
from harness.report import Row, within
from harness.timing import interleave

FEW = 1000
MANY = 10_000
ROUNDS = 31
LOADS = 50


def run(context: Context) -> list[Row]:
    sides = interleave(ROUNDS, _sampler(context, MANY), _sampler(context, FEW))
    starts = [[startup for startup, _ in side] for side in sides]
    loads = [[seconds for _, loads in side for seconds in loads] for side in sides]
    return [
        Row(f"{measure}, {MANY:,} skills", many, f"spm, {FEW:,} skills", few, within(2))
        for measure, (many, few) in (("Spawn to `initialize`", starts), ("Load a skill", loads))
    ]


def _sampler(context: Context, count: int) -> Callable[[int], tuple[float, list[float]]]:
    """Installs `count` skills. Each sample is a new server's start-up time and its load times."""
    skills = context.corpus.take(count)
    home = spm.home_with(context, skills)

    def sample(number: int) -> tuple[float, list[float]]:
        with spm.serve(context, home) as client:
            return client.startup, [spm.load(client, skill) for skill in random.Random(number).sample(skills, LOADS)]

    return sample
