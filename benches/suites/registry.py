"""A hosted registry: downloads, search as it grows, readers during publishing, and an install from afar."""

import io
import itertools
import random
import tarfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

from harness import forge, web
from harness.context import Context
from harness.corpus import Skill, require_all
from harness.errors import require
from harness.peers import VERCEL_SKILLS
from harness.report import Row, within
from harness.sandbox import Sandbox
from harness.timing import interleave

INSTALLED, ROUND_TRIP, READERS = 50, 0.05, 200
FEW, MANY = 10_000, 100_000
# The registry takes 600 writes a minute from one author.
PER_AUTHOR = 500
WELL_KNOWN = "/.well-known/agent-skills"


@dataclass(frozen=True)
class Hub:
    context: Context
    sandbox: Sandbox
    server: web.Running

    def publish(self, author: str, skills: list[tuple[str, str]]) -> None:
        """Each skill is a name and a text, whose start serves as its description."""
        token = self.sandbox.json(self.context.spm, "registry", "token", "create", author, "--data", "hub")["token"]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "multipart/form-data; boundary=edge-of-form"}
        connection = self.server.connect()
        for name, text in skills:
            head = b'--edge-of-form\r\nContent-Disposition: form-data; name="archive"\r\n\r\n'
            connection.request("POST", "/api/skills", head + _archive(name, text) + b"\r\n--edge-of-form--\r\n", headers)
            response = connection.getresponse()
            said = response.read()
            require(response.status == 201, f"{name} was not published: {said!r}")


def _archive(name: str, text: str) -> bytes:
    skill_md = f'---\nname: {name}\ndescription: "{text[:200]}"\nversion: 1.0.0\n---\n{text}\n'.encode()
    packed, entry = io.BytesIO(), tarfile.TarInfo("SKILL.md")
    entry.size = len(skill_md)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(skill_md))
    return packed.getvalue()


def _words(skill: Skill) -> str:
    """Its prose alone, since links to files that the corpus lacks would fail validation."""
    return " ".join(word for word in skill.body.split() if word.isascii() and word.isalpha()) or "A skill"


@contextmanager
def _hub(context: Context) -> Iterator[Hub]:
    sandbox, port = context.sandbox(), web.free_port()
    with web.running(sandbox, port, context.spm, "registry", "serve", "--data", "hub", "--port", str(port)) as server:
        yield Hub(context, sandbox, server)


def run(context: Context) -> list[Row]:
    forge.raise_loopback()
    skills = context.corpus.take(PER_AUTHOR)
    with _hub(context) as hub:
        hub.publish("acme", [(skill.name, _words(skill)) for skill in skills])
        archives = [f"{WELL_KNOWN}/{entry['url']}" for entry in _index(hub)]
        return [_downloads(hub, archives, skills[0]), _install(hub, skills[:INSTALLED]), _readers(hub, archives, skills)]


def _index(hub: Hub) -> list[dict[str, str]]:
    return list(web.get_json(hub.server.connect(), f"{WELL_KNOWN}/index.json")[1]["skills"])


def _downloads(hub: Hub, archives: list[str], sample: Skill) -> Row:
    """nginx serves the registry's export. vercel's `skills` must be able to install from both."""
    context, sandbox, port = hub.context, hub.context.sandbox(), web.free_port()
    site, root = context.folder(), sandbox.root
    hub.sandbox.run(context.spm, "registry", "export", "--data", "hub", "--to", site)
    folders = "".join(f"{kind}_temp_path {root};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (root / "nginx.conf").write_text(
        f"daemon off; user root; worker_processes auto; pid {root}/pid; error_log {root}/errors; events {{}}\n"
        f"http {{ {folders} access_log {root}/access; sendfile on; tcp_nopush on; keepalive_requests 1000000;\n"
        f"server {{ listen 127.0.0.1:{port}; root {site}; }} }}\n"
    )
    with web.running(sandbox, port, "nginx", "-e", root / "errors", "-c", root / "nginx.conf"):
        for source in (hub.server.port, port):
            reader, add = context.sandbox(), ["add", f"http://127.0.0.1:{source}", "--skill", sample.name]
            reader.run(VERCEL_SKILLS.program(context.peers), *add, "--agent", "claude-code", "--yes")
            require_all("skills", {file.parent.name for file in reader.cwd.glob(".claude/skills/*/SKILL.md")}, [sample])
        ours, theirs = interleave(
            3,
            lambda _: web.hammer(sandbox, hub.server.port, archives, 32, 2),
            lambda _: web.hammer(sandbox, port, archives, 32, 2),
        )
    return Row("One download, 32 at a time", ours, "nginx", theirs, within(2), "µs")


def _install(hub: Hub, skills: list[Skill]) -> Row:
    context, far = hub.context, web.Running(web.distant(hub.server.port, ROUND_TRIP), hub.server.pid)
    connection = far.connect()

    def install(_: int) -> float:
        sandbox = context.sandbox()
        sandbox.run(context.spm, "registry", "add", f"http://127.0.0.1:{far.port}", "--kind", "http")
        seconds = sandbox.run(context.spm, "install", *(f"acme/{skill.name}" for skill in skills)).seconds
        require_all("spm", {skill["name"] for skill in sandbox.json(context.spm, "list")["skills"]}, skills)
        return seconds

    installs, trips = interleave(5, install, lambda _: web.get_json(connection, "/health")[0])
    return Row(f"Install {len(skills)} skills, {ROUND_TRIP * 1000:.0f} ms away", installs, "One round trip", trips, within(10))


def _readers(hub: Hub, archives: list[str], skills: list[Skill]) -> Row:
    paths = ["/", f"{WELL_KNOWN}/index.json"]
    for skill, archive in zip(skills[:100], archives):
        query, own = quote(" ".join(_words(skill).split()[:4])), f"skills/acme/{skill.name}"
        paths += [f"/api/skills/search?q={query}", f"/api/{own}/download", archive, f"/{own}"]
    done = threading.Event()

    def publish() -> int:
        for number in itertools.count():
            if done.is_set():
                return number
            hub.publish(f"author-{number}", [(skill.name, _words(skill)) for skill in skills[:5]])
        return 0

    with ThreadPoolExecutor() as pool:
        publishing = pool.submit(publish)
        try:
            web.hammer(hub.context.sandbox(), hub.server.port, paths, READERS, 10)
        finally:
            done.set()
        require(publishing.result() > 1, "publishing made no headway")
    measure = f"Peak memory, {READERS} readers during publishing, no error"
    return Row(measure, [hub.server.peak_bytes()], "The bound", [256 * 2**20], within(1), "MiB")


def search(context: Context) -> list[Row]:
    """Each skill is 60 words from a random place in a real one."""
    forge.raise_loopback()
    texts, chance = [_words(skill).split() for skill in context.corpus.originals], random.Random(1)

    def passage(length: int) -> str:
        words = chance.choice([text for text in chance.sample(texts, 20) if len(text) > 100])
        return " ".join(words[(start := chance.randrange(len(words) - length)) : start + length])

    with _hub(context) as few, _hub(context) as many:
        for hub, count in ((few, FEW), (many, MANY)):
            for author in range(count // PER_AUTHOR):
                hub.publish(f"author-{author}", [(f"skill-{author}-{at}", passage(60)) for at in range(PER_AUTHOR)])
        queries = [f"/api/skills/search?q={quote(passage(chance.randint(2, 6)))}" for _ in range(501)]
        to_few, to_many = few.server.connect(), many.server.connect()
        slow, quick = interleave(
            len(queries) - 1,
            lambda at: web.get_json(to_many, queries[at])[0],
            lambda at: web.get_json(to_few, queries[at])[0],
        )
    return [Row(f"Search, {MANY:,} skills", slow, f"spm, {FEW:,} skills", quick, within(3))]
