"""Listing installed skills, against vercel's `skills`."""

import re

from harness import spm
from harness.context import Context
from harness.corpus import Skill, require_all, write_all
from harness.peers import VERCEL_SKILLS
from harness.report import Row, better_by
from harness.sandbox import Arg, Sandbox
from harness.timing import interleave

SIZES = (17, 1000)
ROUNDS = 11
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def run(context: Context) -> list[Row]:
    return [_compare(context, context.corpus.take(size)) for size in SIZES]


def _compare(context: Context, skills: list[Skill]) -> Row:
    ours = spm.home_with(context, skills)
    theirs = context.sandbox()
    peer = VERCEL_SKILLS.program(context.peers)
    theirs.run(peer, "add", write_all(skills, context.folder()), "--skill", "*", "--agent", "claude-code", "--yes")
    own_times, peer_times = interleave(
        ROUNDS, lambda _: _time("spm", ours, context.spm, skills), lambda _: _time("skills", theirs, peer, skills)
    )
    return Row(f"{len(skills):,} skills", own_times, str(VERCEL_SKILLS), peer_times, better_by(20))


def _time(tool: str, sandbox: Sandbox, program: Arg, skills: list[Skill]) -> float:
    """Times `list` in its form for people, which must name every skill."""
    done = sandbox.run(program, "list")
    require_all(tool, set(COLOUR.sub("", done.stdout).split()) & {skill.name for skill in skills}, skills)
    return done.seconds
