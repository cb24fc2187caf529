"""The socket, and uvicorn on it."""

import socket

import uvicorn
from fastapi import FastAPI

from mcn_uima.errors import McnError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise McnError(f"Cannot listen: {error.strerror}. Check --host and --port.") from None
    # asyncio sets this only on sockets of its own. Without it, small replies are held back.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: FastAPI) -> uvicorn.Server:
    # An access log would hold whatever a client puts in the address.
    config = uvicorn.Config(app, access_log=False, log_config=None, lifespan="off", ws="none")
    return uvicorn.Server(config)
