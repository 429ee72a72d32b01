"""The suites. A new one is a module with `run(context)` and a row in `SUITES`."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.context import Context
from harness.peers import SKILLPORT, VERCEL_SKILLS, Peer
from harness.report import Row

from . import install, listing, scale, serve


@dataclass(frozen=True)
class Suite:
    run: Callable[[Context], list[Row]]
    peers: tuple[Peer, ...] = ()


SUITES = {
    "serve": Suite(serve.run, (SKILLPORT,)),
    "scale": Suite(scale.run),
    "install": Suite(install.run),
    "list": Suite(listing.run, (VERCEL_SKILLS,)),
}
