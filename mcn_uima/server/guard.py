"""What a request must pass before a route sees it, and what is said when a route crashes."""

import asyncio
import logging
import secrets
from dataclasses import dataclass, field

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcn_uima.errors import describe_crash
from mcn_uima.server.refusals import refuse

log = logging.getLogger(__name__)

_SILENT_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Limits:
    token: str | None = field(repr=False)
    body_mib: int
    queue: int
    """Counts a request from its first byte to its answer, so it bounds memory too."""


class Guard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._queued = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if scope["path"] != "/health" and not self._has_token(request):
            cause = "Send the server's token, as `Authorization: Bearer TOKEN`."
            return await refuse(401, cause, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        queues = request.method == "POST"
        if queues and self._queued >= self._limits.queue:
            cause = "The queue is full. Try again, or raise --max-queue."
            return await refuse(503, cause, {"Retry-After": "1"})(scope, receive, send)
        self._queued += queues
        try:
            await self._app(scope, self._limited(receive), send)
        except ClientDisconnect:
            pass
        except Exception as error:  # uvicorn would log its message
            log.error("A request failed: %s", describe_crash(error))
            await refuse(500, "The server failed. Its log says where.")(scope, receive, send)
        finally:
            self._queued -= queues

    def _has_token(self, request: Request) -> bool:
        if self._limits.token is None:
            return True
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.strip().encode(), self._limits.token.encode())
        return matches and scheme.lower() == "bearer"

    def _limited(self, receive: Receive) -> Receive:
        """It counts the bytes that come, since a chunked body states no length."""
        size, mib = 0, self._limits.body_mib

        async def limited() -> Message:
            nonlocal size
            try:
                message = await asyncio.wait_for(receive(), _SILENT_SECONDS)
            except TimeoutError:  # a dead client must not keep its place in the queue
                raise HTTPException(408, f"The body stalled for {_SILENT_SECONDS} s.") from None
            size += len(message.get("body", b""))
            if size > mib * 2**20:
                raise HTTPException(413, f"The body is over {mib:,} MiB, the server's --max-body.")
            return message

        return limited
