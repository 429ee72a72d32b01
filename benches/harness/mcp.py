"""A small MCP client over stdio that times each exchange."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import BenchError, require
from .sandbox import Arg, Sandbox

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


@dataclass(frozen=True)
class Reply:
    seconds: float
    texts: list[str]

    def json(self) -> Any:
        return json.loads(self.texts[0])


class Client:
    """Starts a server and initializes it. `startup` is the seconds from spawn to that reply."""

    def __init__(self, sandbox: Sandbox, *command: Arg) -> None:
        self._last_id = 0
        self._log = sandbox.root / "server.log"
        with self._log.open("wb") as log:
            began = time.perf_counter()
            self._process = subprocess.Popen(
                command, cwd=sandbox.cwd, env=sandbox.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        try:
            _, answered, _ = self._request("initialize", HELLO)
            self._send({"method": "notifications/initialized"})
            self._request("tools/list", {})
        except BaseException:
            self._process.kill()
            self._process.wait()
            raise
        self.startup = answered - began

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def call(self, tool: str, /, **arguments: object) -> Reply:
        """Calls a tool that must succeed."""
        sent, answered, result = self._request("tools/call", {"name": tool, "arguments": arguments})
        require(not result.get("isError"), f"{tool} {arguments} failed: {result['content']}")
        return Reply(answered - sent, [block["text"] for block in result["content"]])

    def ping(self) -> float:
        sent, answered, _ = self._request("ping", {})
        return answered - sent

    def call_bare(self, tool: str, /, **arguments: object) -> Any:
        """Calls a tool of a server that answers with the bare result, not with MCP content."""
        return self._request("tools/call", {"name": tool, "arguments": arguments})[2]

    def peak_bytes(self) -> int:
        """The most memory the server has had resident so far."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def _send(self, message: dict[str, object]) -> float:
        line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        sent = time.perf_counter()
        try:
            self._input.write(line)
            self._input.flush()
        except BrokenPipeError:
            raise self._stopped() from None
        return sent

    def _request(self, method: str, params: object) -> tuple[float, float, Any]:
        """When the request left, when the reply arrived, and its result. The client's JSON work is off the clock."""
        self._last_id += 1
        sent = self._send({"id": self._last_id, "method": method, "params": params})
        while line := self._output.readline():
            answered = time.perf_counter()
            message = json.loads(line)
            if "method" not in message and message.get("id") == self._last_id:
                require("result" in message, f"{method} failed: {message.get('error')}")
                return sent, answered, message["result"]
        raise self._stopped()

    def _stopped(self) -> BenchError:
        return BenchError(f"the server stopped: {self._log.read_text(errors='replace')[-600:]}")
