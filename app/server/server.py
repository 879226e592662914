"""Listening, and deciding whom to answer. Nothing here logs a request."""

import asyncio
import errno
import hmac
import ipaddress
import json
import socket
import threading
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from urllib.parse import parse_qsl

import uvicorn
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from app.server.protocols import Fields, endpoint_for, plain_refusal
from engine.service.batcher import Batcher, Busy, TooLarge
from engine.system.errors import BeamscopeError, InputError, ModelError, SettingError

MOST_BYTES = 2 * 2**20  # of a request's body, and of its head
_MOST_CONNECTIONS = 512
_KEY_FIELDS = "api_key", "key", "tokencode", "password"  # LibreTranslate's, APy's, and OPUS-CAT's two
_STATUS = {TooLarge: 413, Busy: 429, ModelError: 500, BeamscopeError: 400}


@dataclass(frozen=True)
class Access:
    port: int  # 0 takes any that is free
    host: str = "localhost"
    key: str = ""
    origins: tuple[str, ...] = ()  # of the web pages and browser extensions that may ask

    def __post_init__(self) -> None:
        if not self.key and not _is_loopback(self.host):
            raise SettingError(f"Other computers could reach {self.host}, so it needs a key. Give one with `key=…`.")


class Application:
    """The ASGI application."""

    def __init__(self, batcher: Batcher, access: Access) -> None:
        self._batcher = batcher
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, _limited(receive)))
        except ClientDisconnect:
            return
        response.headers["X-Content-Type-Options"] = "nosniff"
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        path = request.scope["path"]
        fields: Fields = {}
        try:
            fields = _form_fields(request.scope["query_string"])
            self._check_sender(request)
            fields = {**fields, **await _body_fields(request)}
            if not (endpoint := endpoint_for(path, fields)):
                raise HTTPException(404, "This is no request of LibreTranslate, Apertium APy or OPUS-CAT.")
            if endpoint.needs_key:
                self._check_key(request, fields)
            return await _while_connected(request, endpoint.answer(self._batcher, fields))
        except HTTPException as error:
            status, message = error.status_code, error.detail
        except BeamscopeError as error:
            status, message = next(code for kind, code in _STATUS.items() if isinstance(error, kind)), str(error)
        endpoint = endpoint_for(path, fields)
        return (endpoint.refusal if endpoint else plain_refusal)(status, message)

    def _check_sender(self, request: Request) -> None:
        """A web page can send requests here: under its own name by DNS rebinding, or with no Origin as a picture."""
        host = request.headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if _is_loopback(self._access.host) and not _is_loopback(name):
            raise HTTPException(403, "This server answers only as localhost.")
        origin = request.headers.get("origin")
        is_from_page = origin is not None or request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_from_page and origin not in self._access.origins:
            raise HTTPException(403, f"A web page needs: beamscope serve --allow-origin {origin or 'ORIGIN'}")

    def _check_key(self, request: Request, fields: Fields) -> None:
        given = [request.headers.get("authorization", "").removeprefix("Bearer "), *map(fields.get, _KEY_FIELDS)]
        key = self._access.key.encode()
        if key and not any(isinstance(each, str) and hmac.compare_digest(each.encode(), key) for each in given):
            raise HTTPException(403, "Invalid API key")


class Server:
    """It listens from the moment it is made, and answers once it runs."""

    def __init__(self, batcher: Batcher, access: Access) -> None:
        self._sockets = _listen(access.host, access.port)
        host = f"[{access.host}]" if ":" in access.host else access.host
        self.url = f"http://{host}:{self._sockets[0].getsockname()[1]}"
        application = CORSMiddleware(
            Application(batcher, access),
            access.origins,
            allow_methods=("GET", "POST"),
            allow_headers=("*",),
            allow_private_network=True,  # Chrome asks before a public page may reach this computer
        )
        config = uvicorn.Config(
            application,
            lifespan="off",
            http="h11",  # the only one whose limit on a head can be set
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,  # a GET's text is in its address
            proxy_headers=False,
            limit_concurrency=_MOST_CONNECTIONS,
            h11_max_incomplete_event_size=MOST_BYTES,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self.run, name="server", daemon=True)

    def run(self) -> None:
        """Until Ctrl+C, or `stop`."""
        self._server.run(self._sockets)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _listen(host: str, port: int) -> list[socket.socket]:
    """`localhost` is both loopback addresses: Windows clients try ::1 first, and wait for it to fail."""
    sockets: list[socket.socket] = []
    for address in ("127.0.0.1", "::1") if host == "localhost" else (host,):
        try:
            opened = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
        except (OSError, OverflowError) as error:
            is_taken = getattr(error, "errno", None) == errno.EADDRINUSE
            if sockets and not is_taken:  # this computer has no IPv6
                continue
            for each in sockets:
                each.close()
            cause = "another program is using that port" if is_taken else error
            raise SettingError(f"Can't listen on {host}, port {port}: {cause}.") from error
        # Or a reply's body waits 40 ms for its head to be acknowledged.
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = opened.getsockname()[1]
        sockets.append(opened)
    return sockets


def _limited(receive: Receive) -> Receive:
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MOST_BYTES:
            raise TooLarge(f"A request may have {MOST_BYTES // 2**20} MiB.")
        return message

    return receive_within_limit


async def _while_connected(request: Request, answer: Awaitable[Response]) -> Response:
    """A client that gives up and asks again would otherwise wait behind its own earlier requests."""
    answering, leaving = asyncio.ensure_future(answer), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answering, leaving), return_when=asyncio.FIRST_COMPLETED)
    finally:
        answering.cancel()
        leaving.cancel()
    if not answering.done():
        raise ClientDisconnect
    return answering.result()


async def _body_fields(request: Request) -> Fields:
    body = await request.body()
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("multipart/"):
        async with request.form(max_files=0, max_part_size=MOST_BYTES) as form:
            return _lowered(form.items())
    if "json" not in kind:
        return _form_fields(body)
    try:
        found = json.loads(body or b"{}", strict=False)  # Subtitle Edit escapes no tab
        json.dumps(found, ensure_ascii=False).encode()  # half of a surrogate pair is valid JSON, and no text
    except (ValueError, RecursionError) as error:
        raise InputError("The request's body is not valid JSON in UTF-8.") from error
    return _lowered(found.items()) if isinstance(found, dict) else {}


def _form_fields(form: bytes) -> Fields:
    """Starlette's own parser takes the unescaped UTF-8 of `curl -d` for Latin-1, and hides other encodings."""
    try:
        return _lowered(parse_qsl(form.decode(), keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError as error:
        raise InputError("The request is not in UTF-8.") from error


def _lowered(items: Iterable[tuple[str, object]]) -> Fields:
    return {name.lower(): value for name, value in items}
