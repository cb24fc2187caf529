"""Compresses the page's data, a line at a time, up to a size limit."""

import base64
import zlib

import msgspec

_MAX_PENDING = 100_000
"""The most bytes of output that zlib holds back until it is flushed."""


class PackedLines:
    """JSON values, one a line, as a zlib stream that the browser decompresses."""

    def __init__(self) -> None:
        self._compressor = zlib.compressobj(level=4)
        self._packed = bytearray()

    def __len__(self) -> int:
        """An upper bound on the bytes of the stream."""
        return len(self._packed) + _MAX_PENDING

    def add(self, value: object, limit: float = float("inf")) -> bool:
        """Append the value, unless the stream could then have more than `limit` bytes."""
        line = msgspec.json.encode(value) + b"\n"
        if fits := len(self) + len(line) <= limit:
            self._packed += self._compressor.compress(line)
        return fits

    def to_base64(self) -> str:
        return base64.b64encode(self._packed + self._compressor.copy().flush()).decode()
