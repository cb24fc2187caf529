"""Refuses requests that are unauthorized, too large, too slow, too many or malformed.

An error response names the cause, and never quotes the request.
"""

import asyncio
import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from mcn_uima.errors import DocumentError, describe_crash

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The bearer token that clients must send, if any, and the limits on their requests."""

    token: str | None = field(repr=False)
    body_mib: int
    queue: int
    """The most POST requests that have arrived whole and are not yet answered."""
    seconds: float
    """How long a body may take to arrive."""


class Guard:
    """ASGI middleware that enforces `Limits`, and turns a route's crash into status 500."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._queued = 0
        self._held_bytes = 0
        """Of all bodies in memory. A slow upload counts here, and takes no slot in the queue."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            if scope["path"] != "/health" and not self._has_token(request):
                cause = "Send the server's token, as `Authorization: Bearer TOKEN`."
                raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})
            if request.method == "POST":
                await self._post(request, send)
            else:
                await self._app(scope, receive, send)
        except HTTPException as refusal:
            response = _error_response(refusal.status_code, refusal.detail, refusal.headers)
            await response(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:  # uvicorn would log the message, which may quote a note
            log.error("A request failed: %s", describe_crash(error))
            response = _error_response(500, "The server failed. Its log says where.")
            await response(scope, receive, send)

    async def _post(self, request: Request, send: Send) -> None:
        """Give the application a `receive` that enforces the limits as the body arrives."""
        limits, size, is_queued = self._limits, 0, False
        deadline = asyncio.get_running_loop().time() + limits.seconds

        async def receive() -> Message:
            nonlocal size, is_queued
            if is_queued:
                return await request.receive()
            try:
                async with asyncio.timeout_at(deadline):
                    message = await request.receive()
            except TimeoutError:
                cause = f"The body took over {limits.seconds:g} s, the server's --timeout."
                raise HTTPException(408, cause, {"Connection": "close"}) from None
            # Bytes are counted as they arrive, since a chunked body states no length.
            size += (arrived := len(message.get("body", b"")))
            self._held_bytes += arrived
            if size > limits.body_mib * 2**20:
                cause = f"The body is over {limits.body_mib:,} MiB, the server's --max-body."
                raise HTTPException(413, cause)
            self._check_room()
            is_queued = not message.get("more_body")
            self._queued += is_queued
            return message

        self._check_room()
        try:
            await self._app(request.scope, receive, send)
        finally:
            self._queued -= is_queued
            self._held_bytes -= size

    def _check_room(self) -> None:
        queue, body_bytes = self._limits.queue, self._limits.body_mib * 2**20
        if self._queued >= queue or self._held_bytes > queue * body_bytes:
            cause = "The queue is full. Try again, or raise --max-queue."
            raise HTTPException(503, cause, {"Retry-After": "1"})

    def _has_token(self, request: Request) -> bool:
        if self._limits.token is None:
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.strip().encode(), self._limits.token.encode())
        return matches and scheme.lower() == "bearer"


def _error_response(
    status: int, cause: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    return JSONResponse({"detail": cause}, status, headers)


async def refuse_document(_: Request, error: DocumentError) -> JSONResponse:
    """The response to an XMI document that cannot be read."""
    return _error_response(422, f"The document {error}")


async def refuse_json(_: Request, error: RequestValidationError) -> JSONResponse:
    """Replaces FastAPI's validation response, which would quote the input."""
    first = error.errors()[0]
    location = ".".join(map(str, first["loc"][1:]))
    if first["type"] == "json_invalid":
        return _error_response(422, f"The body is not JSON: it breaks at character {location}.")
    if first["type"] == "extra_forbidden":  # the field's name is input, so it is not quoted
        return _error_response(
            422, "The body has an unknown field. /openapi.json lists those it may have."
        )
    if not location:
        return _error_response(422, "The body must be a JSON object, sent as application/json.")
    return _error_response(422, f"{location}: {first['msg']}.")


def protocol_with_deadline(seconds: float) -> type[asyncio.Protocol]:
    """An HTTP protocol that drops slow clients, for whom uvicorn's own would wait for ever."""

    class DeadlineProtocol(H11Protocol):
        """Drops a client that is too slow to send its headers, or to read its response."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._restart_timer()

        def on_response_complete(self) -> None:
            self._restart_timer()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            if self._timer:
                self._timer.cancel()
            super().connection_lost(exc)

        def _restart_timer(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = self.loop.call_later(seconds, self._drop_if_client_is_late)

        def _drop_if_client_is_late(self) -> None:
            # While the application has a request, the guard enforces the deadline of its body.
            if self.cycle and not self.cycle.response_complete and not self.flow.write_paused:
                self._restart_timer()
            else:
                self.transport.abort()

    return DeadlineProtocol
