"""The main commands at a usual size and at ten times that, each within a cap on memory."""

import json

from harness.context import Context
from harness.corpus import write_all
from harness.report import Row

TIMES = 10
SKILLS, MEMORIES, CLIENT_ENTRIES = 1000, 5000, 1000
CAPPED = ("sh", "-c", f'ulimit -d {2**20}; exec "$@"', "sh")
# In the order that they run in one project.
COMMANDS = (
    "install ./skills --all",
    "install --frozen",
    "reindex",
    "verify",
    "update",
    "audit",
    "docs add skills",
    "memory import all.json",
    "connect cursor",
)


def run(context: Context) -> list[Row]:
    few, many = _times(context, 1), _times(context, TIMES)
    return [
        Row(f"`{command}`, {TIMES} times the size", [slow], "spm, the usual size", [quick], None)
        for command, quick, slow in zip(COMMANDS, few, many)
    ]


def _times(context: Context, times: int) -> list[float]:
    sandbox, skills = context.sandbox(), context.corpus.take(SKILLS * times)
    write_all(skills, sandbox.cwd / "skills")
    memories = [{"id": str(at), "text": skills[at % len(skills)].opening} for at in range(MEMORIES * times)]
    (sandbox.cwd / "all.json").write_text(json.dumps({"version": 1, "memories": memories}))
    servers = {f"server-{at}": {"command": "true"} for at in range(CLIENT_ENTRIES * times)}
    (sandbox.home / ".cursor").mkdir()
    (sandbox.home / ".cursor/mcp.json").write_text(json.dumps({"mcpServers": servers}, indent=2))
    sandbox.run(context.spm, "init")
    return [sandbox.run(*CAPPED, context.spm, *command.split()).seconds for command in COMMANDS]
