"""Servers on loopback, load from wrk, and a proxy that adds latency."""

import asyncio
import http.client
import json
import re
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import BenchError, require
from .sandbox import Arg, Sandbox


@dataclass(frozen=True)
class Running:
    port: int
    pid: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def peak_bytes(self) -> int:
        return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(sandbox: Sandbox, port: int, *command: Arg) -> Iterator[Running]:
    """Runs a server, with its log going to a file."""
    with (sandbox.root / "log").open("ab") as log:
        process = subprocess.Popen(command, cwd=sandbox.cwd, env=sandbox.env, stdout=log, stderr=log)
    try:
        while process.poll() is None:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
                break
            except OSError:
                time.sleep(0.02)
        require(process.poll() is None, f"{command[0]} stopped: {(sandbox.root / 'log').read_text()[-400:]}")
        yield Running(port, process.pid)
    finally:
        process.terminate()
        process.wait()


def get_json(connection: http.client.HTTPConnection, path: str) -> tuple[float, Any]:
    began = time.perf_counter()
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    seconds = time.perf_counter() - began
    require(response.status == 200, f"{path} answered {response.status}: {body[:200]!r}")
    return seconds, json.loads(body)


def hammer(sandbox: Sandbox, port: int, paths: list[str], connections: int, seconds: int) -> float:
    """Has wrk ask for the paths in turn, and gives the seconds for each request. Any failure is an error."""
    script = sandbox.root / "paths.lua"
    listed = ", ".join(map(json.dumps, paths))
    script.write_text(
        f"local paths, at = {{{listed}}}, 0\n"
        'function request() at = at % #paths + 1; return wrk.format("GET", paths[at]) end\n'
    )
    load = [f"-c{connections}", f"-d{seconds}s", "--timeout", f"{seconds}s"]
    report = sandbox.run("wrk", "-t1", *load, "-s", script, f"http://127.0.0.1:{port}").stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise BenchError(f"requests failed: {report}")
    return 1 / float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0])


def distant(port: int, round_trip: float) -> int:
    """The port of a proxy to `port`, where connecting and each exchange take a round trip longer."""

    # The loop holds its tasks only weakly.
    joined: list[object] = []

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        loop = asyncio.get_running_loop()
        while data := await reader.read(1 << 20):
            loop.call_later(round_trip / 2, writer.write, data)
        loop.call_later(round_trip / 2, writer.close)

    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        joined.append(asyncio.current_task())
        await asyncio.sleep(round_trip)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer), return_exceptions=True)

    listener = socket.create_server(("127.0.0.1", 0), backlog=512)

    async def listen() -> None:
        await (await asyncio.start_server(join, sock=listener, backlog=512)).serve_forever()

    threading.Thread(target=lambda: asyncio.run(listen()), daemon=True).start()
    return int(listener.getsockname()[1])
