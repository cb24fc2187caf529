"""The server while its model is busy. The test decides when a batch may end."""

import asyncio
import threading

import httpx
import pytest
from helpers import COUGH, FEVER, cuis_of, note
from internals import server_app, watch_linker

from mcn_uima.server import app

pytestmark = pytest.mark.anyio

NAME = "Zebediah"
QUEUE = 6


class Busy:
    """A client of a server whose model is held up in a first request, and crashes on a name."""

    def __init__(self, model, monkeypatch, seconds):
        self.batches, self._requests = [], []
        self._started, self._released = threading.Event(), threading.Event()
        app = server_app(model, queue=QUEUE, seconds=seconds, threshold=0.99)
        watch_linker(monkeypatch, self._hold)
        self.client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test")

    def _hold(self, texts):
        self._started.set()
        self._released.wait()
        self.batches.append(texts)
        if NAME in texts:
            raise ValueError(f"cannot encode {NAME}")

    async def start(self):
        await self.link("first")
        await asyncio.to_thread(self._started.wait)

    async def link(self, *texts, **fields):
        await self.post("/link", json={"texts": texts, **fields})

    async def post(self, route, **body):
        self._requests.append(asyncio.create_task(self.client.post(route, **body)))
        for _ in range(100):  # turns of the loop, in which it gets as far as the queue
            await asyncio.sleep(0)

    async def finish(self):
        """The replies to all but the first."""
        self._released.set()
        return (await asyncio.gather(*self._requests))[1:]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def busy(model, monkeypatch, request):
    server = Busy(model, monkeypatch, getattr(request, "param", 600))
    await server.start()
    yield server
    await server.finish()


def ids(reply):
    return [link["id"] for link in reply.json()["links"]]


async def test_waiting_requests_share_a_batch(busy):
    await busy.link("fever", "cough")
    await busy.post("/annotate", content=note("pyrexia"))
    await busy.link("parking", top_k=2)
    await busy.link("cough")
    await busy.post("/annotate", content=note("cough"))
    two, pyrexia, other, one, cough = await busy.finish()
    assert busy.batches[1:] == [["fever", "cough"], ["pyrexia", "cough"], ["parking"]]
    assert (ids(two), ids(other), ids(one)) == ([FEVER, COUGH], [None], [COUGH])
    assert (cuis_of(pyrexia.content), cuis_of(cough.content)) == ([FEVER], [COUGH])


async def test_a_batch_has_a_size(busy, monkeypatch):
    monkeypatch.setattr(app, "_BATCH_BYTES", 2 * len(note("fever")))
    for text in ("fever", "cough", "chill"):
        await busy.post("/annotate", content=note(text))
    await busy.finish()
    assert busy.batches[1:] == [["fever", "cough"], ["chill"]]


async def test_a_bad_request_or_a_crash_fails_alone_and_tells_no_text(busy, caplog):
    await busy.post("/annotate", content=note("cough"))
    await busy.post("/annotate", content=b"not XML")
    await busy.post("/annotate", content=note(NAME))
    await busy.link(NAME)
    await busy.link("fever")
    replies = await busy.finish()
    assert [reply.status_code for reply in replies] == [200, 422, 500, 500, 200]
    assert [NAME, "fever"] in busy.batches
    assert (cuis_of(replies[0].content), ids(replies[4])) == ([COUGH], [FEVER])
    assert "ValueError at server/test_serve_queue.py:" in caplog.text
    assert NAME not in caplog.text + "".join(reply.text for reply in replies)


async def test_a_full_queue_refuses_at_once_and_health_still_answers(busy):
    for _ in range(QUEUE - 1):
        await busy.link("fever")
    refused = await busy.client.post("/link", json={"texts": ["fever"]})
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert (await busy.client.get("/health")).json() == {"status": "ok"}
    assert (await busy.client.get("/model")).status_code == 200

    assert list(map(ids, await busy.finish())) == [[FEVER]] * (QUEUE - 1)
    assert ids(await busy.client.post("/link", json={"texts": ["fever"]})) == [FEVER]


async def stalled(first_bytes):
    yield first_bytes
    await asyncio.Event().wait()


@pytest.mark.parametrize("busy", [0.2], indirect=True)
async def test_the_deadline_is_for_the_body_and_not_for_the_model(busy):
    await busy.link("fever")
    for route in ("/annotate", "/link"):
        assert (await busy.client.post(route, content=stalled(b"<"))).status_code == 408
    assert list(map(ids, await busy.finish())) == [[FEVER]]


async def test_unfinished_bodies_cannot_fill_the_memory(busy):
    await busy.finish()
    uploads = [
        asyncio.create_task(busy.client.post("/annotate", content=stalled(bytes(2**20))))
        for _ in range(QUEUE + 1)
    ]
    [refused], waiting = await asyncio.wait(uploads, return_when=asyncio.FIRST_COMPLETED)
    assert refused.result().status_code == 503
    for upload in waiting:
        upload.cancel()
    await asyncio.wait(waiting)
    assert ids(await busy.client.post("/link", json={"texts": ["fever"]})) == [FEVER]
