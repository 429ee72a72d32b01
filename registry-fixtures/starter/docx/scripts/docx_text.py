#!/usr/bin/env python3
"""Read or replace the text of a .docx file's body, headers and footers."""

from __future__ import annotations

import argparse
import os.path
import re
import sys
from collections.abc import Iterator
from typing import Any
from zipfile import BadZipFile

from docx import Document
from docx.document import Document as WordDocument
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.exceptions import PackageNotFoundError
from docx.oxml.ns import qn

P, R, T = qn("w:p"), qn("w:r"), qn("w:t")
TABLE, ROW, CELL = qn("w:tbl"), qn("w:tr"), qn("w:tc")
DELETED = {qn("w:del"), qn("w:moveFrom")}
# Word stores each text box twice; this element holds the copy for old readers.
FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
SYMBOLS = {
    qn("w:tab"): "\t",
    qn("w:br"): "\n",
    qn("w:cr"): "\n",
    qn("w:noBreakHyphen"): "\u2011",
}


def stories(doc: WordDocument) -> Iterator[tuple[str, Any]]:
    """Yield the label and root element of the body and each header and footer."""
    yield "body", doc.element.body
    for rel in doc.part.rels.values():
        if rel.reltype in (RELATIONSHIP_TYPE.HEADER, RELATIONSHIP_TYPE.FOOTER):
            part: Any = rel.target_part
            yield rel.reltype.rsplit("/", 1)[1], part.element


def outermost(parent: Any, *tags: str) -> Iterator[Any]:
    """Yield the nearest descendants with these tags, looking through wrappers."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in DELETED and child.tag != FALLBACK:
            yield from outermost(child, *tags)


def pieces(paragraph: Any) -> list[tuple[Any, str]]:
    """Return each text-bearing element with its text, as if changes were accepted."""
    return [
        (node, SYMBOLS.get(node.tag, node.text or ""))
        for run in outermost(paragraph, R)
        for node in run
        if node.tag == T or node.tag in SYMBOLS
    ]


def lines(parent: Any) -> Iterator[str]:
    """Yield one line for each paragraph and table row, in document order."""
    for block in outermost(parent, P, TABLE):
        if block.tag == TABLE:
            for row in outermost(block, ROW):
                cells = (" / ".join(lines(cell)) for cell in outermost(row, CELL))
                yield "| " + " | ".join(cells) + " |"
            continue
        text = "".join(text for _, text in pieces(block))
        if text:
            yield f"[{block.style}] {text}" if block.style else text
        yield from lines(block)  # text boxes anchored in this paragraph


def splice(paragraph: Any, start: int, end: int, new: str) -> None:
    """Put `new` in place of a range of characters, in the first run it touches."""
    offset = 0
    for node, text in pieces(paragraph):
        low, high = start - offset, end - offset
        offset += len(text)
        if node.tag == T and low < len(text) and high > 0:
            node.text = text[: max(low, 0)] + new + text[high:]
            node.set(qn("xml:space"), "preserve")
            new = ""


def replace(paragraph: Any, old: str, new: str) -> int:
    """Replace `old` across runs, leaving the start and end it shares with `new`."""
    head = len(os.path.commonprefix([old, new]))
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))
    if head + tail == len(old):
        # A pure insertion: rewrite one matched character with it, to pick the run.
        head, tail = (head - 1, tail) if head else (head, tail - 1)
    # NUL stands for tabs and breaks, so that no match can span one.
    text = "".join(t if n.tag == T else "\0" for n, t in pieces(paragraph))
    matches = list(re.finditer(re.escape(old), text))
    for match in reversed(matches):
        splice(paragraph, match.start() + head, match.end() - tail, new[head : len(new) - tail])
    return len(matches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("read", help="print the text").add_argument("source")
    edit = commands.add_parser("replace", help="replace text within paragraphs")
    for name in ("source", "output", "old", "new"):
        edit.add_argument(name)
    args = parser.parse_args()

    try:
        doc = Document(args.source)
    except (PackageNotFoundError, BadZipFile, KeyError, ValueError):
        sys.exit(f"{args.source}: missing, encrypted or not a .docx file")

    if args.command == "read":
        for label, root in stories(doc):
            print(f"--- {label}", *lines(root), sep="\n")
        return

    if not args.old or re.search(r"[\x00-\x1f]", args.old + args.new):
        parser.error("old must not be empty, and neither text may hold tabs or line breaks")
    count = 0
    for _, root in stories(doc):
        for paragraph in list(root.iter(P)):
            found = replace(paragraph, args.old, args.new)
            if next(paragraph.iterancestors(FALLBACK), None) is None:
                count += found
    if not count:
        sys.exit(f"no match for {args.old!r}; check for curly quotes and non-breaking spaces")
    try:
        doc.save(args.output)
    except OSError as error:
        sys.exit(f"{args.output}: {error.strerror}")
    print(f"{count} replaced")


if __name__ == "__main__":
    main()
