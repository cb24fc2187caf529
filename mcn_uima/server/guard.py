"""Refuses requests that are unauthorized, too large, too many or malformed.

An error response names the cause, and never quotes the request.
"""

import asyncio
import logging
import secrets
from dataclasses import dataclass, field

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcn_uima.errors import DocumentError, describe_crash

log = logging.getLogger(__name__)

_STALL_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The bearer token that clients must send, if any, and the limits on their requests."""

    token: str | None = field(repr=False)
    body_mib: int
    queue: int
    """The most POST requests in progress. Each counts from its first byte, to bound memory."""


class Guard:
    """ASGI middleware that enforces `Limits`, and turns a route's crash into status 500."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._queued = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if scope["path"] != "/health" and not self._has_token(request):
            cause = "Send the server's token, as `Authorization: Bearer TOKEN`."
            return await _error_response(401, cause, {"WWW-Authenticate": "Bearer"})(
                scope, receive, send
            )
        is_queued = request.method == "POST"
        if is_queued and self._queued >= self._limits.queue:
            cause = "The queue is full. Try again, or raise --max-queue."
            return await _error_response(503, cause, {"Retry-After": "1"})(scope, receive, send)
        self._queued += is_queued
        try:
            await self._app(scope, self._limited(receive), send)
        except ClientDisconnect:
            pass
        except Exception as error:  # uvicorn would log the message, which may quote a note
            log.error("A request failed: %s", describe_crash(error))
            await _error_response(500, "The server failed. Its log says where.")(
                scope, receive, send
            )
        finally:
            self._queued -= is_queued

    def _has_token(self, request: Request) -> bool:
        if self._limits.token is None:
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.strip().encode(), self._limits.token.encode())
        return matches and scheme.lower() == "bearer"

    def _limited(self, receive: Receive) -> Receive:
        """Count the body's bytes as they arrive, since a chunked body states no length."""
        size, mib = 0, self._limits.body_mib

        async def limited() -> Message:
            nonlocal size
            try:
                message = await asyncio.wait_for(receive(), _STALL_SECONDS)
            except TimeoutError:  # a dead client must not keep its slot in the queue
                raise HTTPException(408, f"The body stalled for {_STALL_SECONDS} s.") from None
            size += len(message.get("body", b""))
            if size > mib * 2**20:
                raise HTTPException(413, f"The body is over {mib:,} MiB, the server's --max-body.")
            return message

        return limited


def _error_response(status: int, cause: str, headers: dict[str, str] | None = None) -> JSONResponse:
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
