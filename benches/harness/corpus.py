"""Sets of an exact number of distinct skills, made from a folder of real ones."""

import random
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .errors import require

FRONTMATTER = re.compile(r"---\n(.*?\n)---\n(.*)", re.DOTALL)
NAME = re.compile(r"""^name: *["']?([a-z][a-z0-9]*(?:-[a-z0-9]+)*)["']? *$""", re.MULTILINE)
DESCRIPTION = re.compile(r"^description:", re.MULTILINE)
# What spm reads but a peer does not: a bare colon in a value, two flow lists on a line, a skill marked internal.
UNPORTABLE = re.compile(r"""^[\w-]+: +(?:[^"'\[{\s].*:(?: |$)|\[.*\] +\S)|^ +internal: *true""", re.MULTILINE)
# Leaves room for a copy's suffix within the 64 characters that a name may have.
LONGEST_NAME = 54


@dataclass(frozen=True)
class Skill:
    name: str
    source: Path
    frontmatter: str
    body: str

    @property
    def opening(self) -> str:
        """The start of the body, by which to recognise the skill in a reply."""
        return self.body.strip()[:200]

    def write(self, parent: Path) -> None:
        """Writes the skill and its bundled files to a folder of its name."""
        folder = parent / self.name
        copy_files(self.source, folder)
        frontmatter = NAME.sub(f"name: {self.name}", self.frontmatter, count=1)
        (folder / "SKILL.md").write_bytes(f"---\n{frontmatter}---\n{self.body}".encode())


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        files = sorted(folder.rglob("SKILL.md"))
        self.file_count = len(files)
        enclosing = {parent for file in files for parent in file.parent.parents}
        found = (_read(file) for file in files if file.parent not in enclosing)
        self.originals = list({skill.name: skill for skill in found if skill}.values())
        require(self.originals, f"no usable SKILL.md under {folder}")
        random.Random(0).shuffle(self.originals)

    def take(self, count: int) -> list[Skill]:
        """The same `count` skills every time: the originals, then renamed copies of them."""
        skills = self.originals[:count]
        for position in range(len(skills), count):
            copy, index = divmod(position, len(self.originals))
            original = self.originals[index]
            skills.append(Skill(f"{original.name}-copy{copy}", original.source, original.frontmatter, original.body))
        return skills


def write_all(skills: list[Skill], folder: Path) -> Path:
    for skill in skills:
        skill.write(folder)
    return folder


def require_all(tool: str, names: set[str], skills: list[Skill]) -> None:
    """Checks that a tool holds exactly these skills."""
    odd = sorted(names ^ {skill.name for skill in skills})
    require(not odd, f"{tool} holds {len(names)} skills of {len(skills)}; it differs on {', '.join(odd[:10])}")


def copy_files(source: Path, destination: Path) -> None:
    """Copies a tree without its `.git` folders or its modes, since the source may be read-only."""
    for file in source.rglob("*"):
        relative = file.relative_to(source)
        if file.is_file() and ".git" not in relative.parts:
            (destination / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, destination / relative)


def _read(file: Path) -> Skill | None:
    """The skill, if it is regular enough for every tool to take it under the same name."""
    try:
        parts = FRONTMATTER.match(file.read_bytes().decode())
    except UnicodeDecodeError:
        return None
    if not parts:
        return None
    frontmatter, body = parts.groups()
    name = NAME.search(frontmatter)
    if not name or len(name[1]) > LONGEST_NAME or not body.strip():
        return None
    if not DESCRIPTION.search(frontmatter) or UNPORTABLE.search(frontmatter):
        return None
    return Skill(name[1], file.parent, frontmatter, body)
