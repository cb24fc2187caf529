"""Slow clients of a real server, which the test starts on loopback."""

import json
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import pytest

HEADERS = b"POST /link HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture
def start(model):
    """Start a server. Returns its process, its URL, and a function that opens a connection."""

    def start_server(*options):
        command = [sys.executable, "-m", "mcn_uima", "serve", "--model", model, "--port", "0"]
        server = subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True)
        stack.enter_context(server)
        stack.callback(server.kill)
        url = next(line for line in server.stderr if "Serving on" in line).split()[-1]

        def connect(first_bytes):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
            client.connect(("127.0.0.1", httpx.URL(url).port))
            client.sendall(first_bytes)
            return client

        return server, url, connect

    with ExitStack() as stack:
        yield start_server


def trickle(client):
    """Send a byte now and then, until the server answers or hangs up. Returns the answer."""
    with suppress(ConnectionError):
        for _ in range(600):
            if select.select([client], [], [], 0.1)[0]:
                return client.recv(1_000)
            client.sendall(b"x")
        pytest.fail("The server kept waiting.")
    return b""


def test_slow_uploads_leave_the_queue_to_others(start):
    _, url, connect = start("--max-queue", "2")
    for _ in range(4):
        connect(HEADERS % 9_999 + b"{")
    assert httpx.post(f"{url}/link", json={"texts": ["a"]}, trust_env=False).status_code == 200


def test_each_part_of_a_request_has_a_deadline_so_sigterm_ends_the_server(start):
    server, url, connect = start("--timeout", "1")
    assert trickle(connect(b"POST /link HTTP/1.1\r\nX-Slow: ")) == b""
    assert trickle(connect(HEADERS % 9_999)).startswith(b"HTTP/1.1 408")

    large_answer = json.dumps({"texts": ["\U0001f912" * 1_300] * 1_000}, ensure_ascii=False)
    never_reads = connect(HEADERS % len(large_answer.encode()) + large_answer.encode())
    assert select.select([never_reads], [], [], 60)[0]
    slow = connect(HEADERS % 9_999)
    assert httpx.get(f"{url}/health", trust_env=False).status_code == 200
    server.terminate()
    assert trickle(slow).startswith(b"HTTP/1.1 408")
    assert server.wait(60) == -signal.SIGTERM
