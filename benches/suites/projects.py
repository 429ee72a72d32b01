"""Projects: an install with nothing to do, a restore, parallel fetches and resolution."""

import json
import shlex
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness import forge
from harness.context import Context
from harness.corpus import require_all, write_all
from harness.errors import require
from harness.peers import APM
from harness.report import Row, better_by, within
from harness.sandbox import Sandbox
from harness.timing import interleave

from .install import commit

LOCKED_SKILLS = 100
RESTORED_SKILLS = 17
REPOSITORIES, SKILLS_EACH, LATENCY_SECONDS = 8, 3, 0.3
FEW_PACKAGES, MANY_PACKAGES, VERSIONS = 100, 1000, 20
QUICK_ROUNDS, SLOW_ROUNDS = 31, 5


def run(context: Context) -> list[Row]:
    return [_nothing_to_do(context), _restore(context), _fetches(context), _resolution(context)]


def _project(context: Context, entries: list[str]) -> Sandbox:
    sandbox = context.sandbox()
    (sandbox.cwd / "spm.toml").write_text("\n".join(["[skills]", *entries, ""]))
    return sandbox


def _installed(context: Context, sandbox: Sandbox) -> set[str]:
    skills = sandbox.json(context.spm, "list")["skills"]
    return {skill["name"] for skill in skills if Path(skill["path"], "SKILL.md").is_file()}


def _nothing_to_do(context: Context) -> Row:
    skills, sandbox = context.corpus.take(LOCKED_SKILLS), _project(context, [])
    sandbox.run(context.spm, "install", write_all(skills, context.folder()), "--all")
    require_all("spm", _installed(context, sandbox), skills)
    installs, versions = interleave(
        QUICK_ROUNDS,
        lambda _: sandbox.run(context.spm, "install", "--frozen").seconds,
        lambda _: sandbox.run(context.spm, "--version").seconds,
    )
    return Row(f"Frozen install, {len(skills)} skills in place", installs, "`spm --version`", versions, within(5))


def _restore(context: Context) -> Row:
    """Each sample is a fresh checkout, with only the manifest and lock, in a home that has installed it before."""
    skills, root = context.corpus.take(RESTORED_SKILLS), context.folder()
    write_all(skills, root / "acme/skills.git/skills")
    commit(context.sandbox(), root / "acme/skills.git")
    ours, theirs = _project(context, []), context.sandbox()
    apm = APM.program(context.peers).with_name("apm")

    def check_out(sandbox: Sandbox, *kept: str) -> None:
        for path in sandbox.cwd.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
        require(all((sandbox.cwd / name).is_file() for name in kept), f"one of {kept} was not written")

    def with_spm(_: int) -> float:
        check_out(ours, "spm.toml", "spm.lock")
        seconds = ours.run(context.spm, "install", "--frozen").seconds
        require_all("spm", _installed(context, ours), skills)
        return seconds

    def with_apm(_: int) -> float:
        check_out(theirs, "apm.yml", "apm.lock.yaml")
        seconds = theirs.run(apm, "install", "--frozen").seconds
        require_all("apm", {file.parent.name for file in theirs.cwd.glob(".claude/skills/*/SKILL.md")}, skills)
        return seconds

    with forge.serve(context.sandbox(), root) as host:
        url = f"{host.url}/acme/skills.git"
        ours.env |= host.env
        theirs.env |= host.env
        ours.run(context.spm, "install", url, "--all")
        manifest = f"name: bench\nversion: 1.0.0\ntargets: [claude]\ndependencies:\n  apm:\n    - {url}\n"
        (theirs.cwd / "apm.yml").write_text(manifest)
        theirs.run(apm, "install")
        restores, peer_restores = interleave(SLOW_ROUNDS, with_spm, with_apm)
    return Row(f"Restore {len(skills)} skills, warm cache", restores, str(APM), peer_restores, better_by(20))


def _fetches(context: Context) -> Row:
    """A `git` that logs and delays each transfer stands in for a distant host."""
    skills, urls = context.corpus.take(REPOSITORIES * SKILLS_EACH), []
    for number in range(REPOSITORIES):
        repository = write_all(skills[number * SKILLS_EACH :][:SKILLS_EACH], context.folder())
        urls.append(commit(context.sandbox(), repository))
    wrapper = context.folder() / "git"
    wrapper.write_text(
        '#!/bin/sh\ncase " $* " in *" clone "* | *" fetch "* | *" ls-remote "*)\n'
        f'  echo "$*" >> "$HOME/transfers"; sleep {LATENCY_SECONDS};;\nesac\n'
        f'exec {shlex.quote(shutil.which("git") or "git")} "$@"\n'
    )
    wrapper.chmod(0o755)

    def sampler(count: int) -> Callable[[int], float]:
        wanted = skills[: count * SKILLS_EACH]
        entries = [f'{skill.name} = {{ git = "{urls[at // SKILLS_EACH]}" }}' for at, skill in enumerate(wanted)]

        def sample(_: int) -> float:
            sandbox = _project(context, entries)
            sandbox.env["PATH"] = f"{wrapper.parent}:{sandbox.env['PATH']}"
            seconds = sandbox.run(context.spm, "install").seconds
            require_all("spm", _installed(context, sandbox), wanted)
            transfers = (sandbox.home / "transfers").read_text().splitlines()
            named = Counter(url for line in transfers for url in urls if f"{url} " in f"{line} ")
            once = len(transfers) == count and named == Counter(urls[:count])
            require(once, f"{count} repositories took these transfers: {transfers}")
            return seconds

        return sample

    many, one = interleave(SLOW_ROUNDS, sampler(REPOSITORIES), sampler(1))
    measure = f"Fetch {REPOSITORIES} repositories once each, {LATENCY_SECONDS * 1000:.0f} ms away"
    return Row(measure, many, "spm, 1 repository", one, within(2))


def _resolution(context: Context) -> Row:
    many, few = interleave(SLOW_ROUNDS, _resolver(context, MANY_PACKAGES), _resolver(context, FEW_PACKAGES))
    measure = f"Resolve {MANY_PACKAGES:,} packages of {VERSIONS} versions"
    return Row(measure, many, f"spm, {FEW_PACKAGES} packages", few, within(1.5 * MANY_PACKAGES / FEW_PACKAGES))


def _resolver(context: Context, count: int) -> Callable[[int], float]:
    """A binary tree of packages. Each version needs its own minor of its children, and the root's range excludes
    the newest, so taking the latest of everything is wrong."""
    registry, chosen = context.folder(), f"1.{VERSIONS // 2}.0"
    for number in range(count):
        children = [child for child in (2 * number + 1, 2 * number + 2) if child < count]
        for minor in range(VERSIONS):
            needs = ", ".join(f'"bench/p{child}": "~1.{minor}.0"' for child in children)
            folder = registry / f"p{number}/1.{minor}.0"
            folder.mkdir(parents=True)
            fields = f"name: p{number}\ndescription: A package.\nversion: 1.{minor}.0\ndependencies: {{{needs}}}"
            (folder / "SKILL.md").write_text(f"---\n{fields}\n---\nText.\n")
    sandbox = _project(context, [f'"bench/p0" = "<={chosen}"'])
    sandbox.run(context.spm, "registry", "add", registry, "--name", "bench", "--kind", "dir")

    def sample(_: int) -> float:
        finished = sandbox.run(context.spm, "install", "--dry-run", "--json")
        versions = Counter(skill["version"] for skill in json.loads(finished.stdout)["installed"])
        require(versions == {chosen: count}, f"spm chose {dict(versions)} for {count} packages")
        return finished.seconds

    return sample
