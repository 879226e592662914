"""The server beside a file, the API, and CTranslate2 behind the same framework. Then a soak, which watches memory.

python benchmarks/server.py ../shared/data/wmt14 [--model NAME] [--sentences N] [--soak N]
"""

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from measuring import newstest, seconds_of

CLIENTS = 32
TURNS = 3
REST = 0.05  # seconds. After its work, a process's threads spin on the cores that the other needs
ALONE = 40  # sentences for one client
HEAD = "POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"


def body_for(text: str) -> bytes:
    return json.dumps({"q": text, "source": "en", "target": "de"}).encode()


@contextmanager
def started(*arguments: object) -> Iterator[tuple[int, psutil.Process]]:
    """A server's port and process."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(int(found[1]) for line in process.stderr if (found := re.search(r"localhost:(\d+)", line)))
            yield port, psutil.Process(process.pid)
        finally:
            process.terminate()


async def client(port: int, bodies: Iterator[bytes | None], waits: list[float]) -> None:
    """Takes the next body until there is none. None is a request that is cut off."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for body in bodies:
        if body is None:
            writer.write(HEAD.format(99).encode() + b'{"q": "cut')
            writer.close()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            continue
        began = time.perf_counter()
        writer.write(HEAD.format(len(body)).encode() + body)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert head.startswith(b"HTTP/1.1 200" if body.endswith(b"}") else b"HTTP/1.1 400"), head
        waits.append(time.perf_counter() - began)
    writer.close()


def asked(port: int, bodies: Iterator[bytes | None], clients: int) -> list[float]:
    """Each request's seconds."""
    waits: list[float] = []

    async def together() -> None:
        await asyncio.gather(*(client(port, bodies, waits) for _ in range(clients)))

    asyncio.run(together())
    return waits


def serve_ctranslate2(folder: Path) -> None:
    import socket

    import uvicorn
    from decoding_engines import Setting, ctranslate2
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    translate = ctranslate2(Setting(folder, psutil.cpu_count(False), False, 1), "float32")

    async def answer(request):
        return JSONResponse({"translatedText": translate([(await request.json())["q"]])[0]})

    listening = socket.create_server(("127.0.0.1", 0))
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"localhost:{listening.getsockname()[1]}", file=sys.stderr, flush=True)
    application = Starlette(routes=[Route("/translate", answer, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(application, log_level="error")).run([listening])


def race(model: str, lines: list[str], count: int) -> None:
    from decoding import prepare

    from engine import Translator
    from engine.system.runtime import tune_process

    tune_process()
    many, few, warm = lines[:count], lines[count * TURNS :][:ALONE], lines[-CLIENTS:]
    translator = Translator(model)
    list(translator.translate_lines(warm))
    with started("main.py", "serve", "--port=0", "-m", model) as (port, _):
        asked(port, map(body_for, warm), CLIENTS)

        def both(part: list[str]) -> tuple[float, float]:
            as_a_file = seconds_of(lambda: list(translator.translate_lines(part, check=False)))
            return as_a_file, seconds_of(asked, port, map(body_for, part), CLIENTS)

        def longer(line: str) -> float:
            time.sleep(REST)
            waited = asked(port, iter([body_for(line)]), 1)[0]
            time.sleep(REST)
            return waited - seconds_of(lambda: translator.translate(line, check=False))

        parts = (lines[count * turn : count * (turn + 1)] for turn in range(TURNS))
        file, served = (count * TURNS / sum(seconds) for seconds in zip(*map(both, parts), strict=True))
        extra = list(map(longer, few))
    with tempfile.TemporaryDirectory() as scratch:
        folder = prepare(model, Path(scratch))
        with started(__file__, folder, "--peer") as (port, _):
            peer = ALONE / seconds_of(asked, port, map(body_for, many[:: count // ALONE][:ALONE]), CLIENTS)
    print(f"{CLIENTS} clients: {served:.1f} sentences a second")
    print(f"  {served / file:.0%} of a file's {file:.1f}; {served / peer:.1f} times CTranslate2's {peer:.1f}")
    print(f"one client waits {statistics.median(extra) * 1000:.1f} ms more than through the API (median)")


def soak(count: int) -> None:
    """With the starter, and no text twice. One request in five is bad, and one in ten cut off."""

    def bodies(numbers: range) -> Iterator[bytes | None]:
        for number in numbers:
            body = body_for(f"Tom has {number} dogs.")
            yield None if number % 10 == 0 else body[:-1] if number % 5 == 1 else body

    with started("main.py", "serve", "--port=0") as (port, process):
        for start in range(0, count, count // 5):
            asked(port, bodies(range(start, start + count // 5)), CLIENTS)
            print(f"after {start + count // 5:,} requests: {process.memory_info().rss / 1e6:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--sentences", type=int, default=320)
    parser.add_argument("--soak", type=int, default=50_000)
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        serve_ctranslate2(arguments.folder)
        return
    if arguments.sentences:
        lines, _ = newstest(arguments.folder)
        race(arguments.model, lines, arguments.sentences)
    if arguments.soak:
        soak(arguments.soak)


if __name__ == "__main__":
    main()
