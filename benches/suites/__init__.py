"""The suites. A new one is a module with `run(context)` and a row in `SUITES`."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.context import Context
from harness.peers import ONNXRUNTIME, SKILLPORT, VERCEL_SKILLS, Peer
from harness.report import Row

from . import documents, embedding, install, listing, scale, serve


@dataclass(frozen=True)
class Suite:
    run: Callable[[Context], list[Row]]
    peers: tuple[Peer, ...] = ()
    needs_model: bool = False
    seconds: int = 600


SUITES = {
    "serve": Suite(serve.run, (SKILLPORT,)),
    "scale": Suite(scale.run),
    "install": Suite(install.run),
    "list": Suite(listing.run, (VERCEL_SKILLS,)),
    "embedding": Suite(embedding.run, (ONNXRUNTIME,), needs_model=True),
    "documents": Suite(documents.run, seconds=7200),
}
