"""A deadline for the parts of a request that no ASGI application sees."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol


def protocol_with_deadline(seconds: float) -> type[asyncio.Protocol]:
    """uvicorn's HTTP protocol, which on its own would wait for a slow client for ever."""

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
