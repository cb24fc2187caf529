"""The routes of the HTTP server, and its queue: requests that wait for the model share a batch."""

import asyncio
import json
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from mcn_uima.errors import DocumentCrash, DocumentError
from mcn_uima.linking.linker import Linker
from mcn_uima.messages import left_alone
from mcn_uima.pipeline.batch import AnnotatedDocument, annotate, size_of
from mcn_uima.pipeline.policy import found_json
from mcn_uima.records import Link, Mention, link_json
from mcn_uima.server import schemas
from mcn_uima.server.guard import Guard, Limits, refuse_document, refuse_json
from mcn_uima.settings import RunSettings
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.json_cas import is_json_cas
from mcn_uima.uima.new_mentions import Note

log = logging.getLogger(__name__)

_XML, _JSON = "application/xml", "application/json"
_XMI_BODY = {
    "content": {_XML: {"schema": {"type": "string"}}, _JSON: {"schema": {"type": "object"}}}
}
Item = TypeVar("Item")
Output = TypeVar("Output")
# A batch takes no more jobs once it reaches this size. Parsed XMI needs many times as much memory.
_BATCH_BYTES = 8 * 2**20


def make_app(linker: Linker, settings: RunSettings, limits: Limits) -> FastAPI:
    """Make the server's ASGI application."""
    app = FastAPI(
        title="mcn-uima",
        version="1",
        # Both pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        # Where the host has OpenTelemetry, these would export addresses and errors' messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        strict_content_type=False,  # a client of the paper's server may state none
        exception_handlers={RequestValidationError: refuse_json, DocumentError: refuse_document},
        responses={"default": {"model": schemas.Refusal, "description": "A refusal"}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Guard, limits)
    # This only describes the token. The guard checks it, before any body is read.
    secured = [Security(HTTPBearer(auto_error=False))] if limits.token else []
    batcher, annotating = Batcher(), partial(_annotate_all, linker, settings)

    async def links_of(mentions: list[Mention], top_k: int) -> list[Link]:
        size = sum(len(mention.text) for mention in mentions)
        return await batcher.submit(_Linking(linker, top_k), mentions, size)

    @app.post("/link", response_model=schemas.Links, dependencies=secured)
    async def link(body: schemas.Texts) -> dict[str, Any]:
        """Link each text, as `mcn-uima link --json` does."""
        mentions = [Mention(text, body.mention_class, body.document) for text in body.texts]
        pairs = zip(body.texts, await links_of(mentions, body.top_k), strict=True)
        return {
            "links": [
                link_json(text, link) | {"overridden": link.overridden} for text, link in pairs
            ]
        }

    async def annotated(source: bytes | Note) -> AnnotatedDocument:
        document = await batcher.submit(annotating, source, size_of(source))
        if isinstance(document, DocumentCrash):
            log.error("A document %s", document)
            raise HTTPException(500, "The server failed. Its log says where.")
        if isinstance(document, DocumentError):
            raise document
        return document

    @app.post(
        "/annotate",
        response_class=Response,
        responses={200: _XMI_BODY},
        openapi_extra={"requestBody": {"required": True, **_XMI_BODY}},
        dependencies=secured,
    )
    async def annotate(request: Request) -> Response:
        """Annotate one XMI or JSON CAS document, as `mcn-uima annotate` does."""
        data = (await annotated(await request.body())).xmi
        return Response(data, media_type=_JSON if is_json_cas(data) else _XML)

    @app.post("/annotate-text", response_model=schemas.AnnotatedNote, dependencies=secured)
    async def annotate_text(body: schemas.NoteText) -> dict[str, Any]:
        """Find and link the mentions of a plain note, as `mcn-uima annotate --find` does."""
        if not linker.manifest.reranks:
            raise HTTPException(422, "The model has no ranker, which finding mentions needs.")
        xmi, results, _ = await annotated(Note(body.text))
        return {"mentions": list(map(found_json, results)), "xmi": xmi.decode()}

    @app.post("/concept_norm/process", dependencies=secured)
    async def concept_norm(body: schemas.Entity) -> schemas.Statuses:
        """Link one text, in the shape of Xu and Miller's server."""
        [answer] = await links_of([Mention(body.entity_text)], 1)
        return schemas.Statuses(statuses=[(answer.concept or CUILESS).id])

    @app.get("/model", dependencies=secured)
    async def model() -> schemas.Model:
        """Say what the model is made of."""
        manifest = json.loads(linker.manifest.to_json())
        return schemas.Model(manifest=manifest, threshold=linker.threshold)

    @app.get("/health")
    async def health() -> schemas.Health:
        """Answer once the model is loaded, however busy it is."""
        return schemas.Health(status="ok")

    return app


@dataclass(frozen=True)
class _Linking:
    """Links the texts of several requests at once. Requests with the same `top_k` share a batch."""

    linker: Linker
    top_k: int

    def __call__(self, requests: list[list[Mention]]) -> list[list[Link]]:
        links = iter(self.linker.link(list(chain.from_iterable(requests)), self.top_k))
        return [list(islice(links, len(mentions))) for mentions in requests]


def _annotate_all(
    linker: Linker, settings: RunSettings, requests: list[bytes | Note]
) -> list[AnnotatedDocument | DocumentError]:
    """Annotate the documents of several requests at once."""
    documents = annotate(requests, linker, settings)
    for document in documents:
        results = () if isinstance(document, DocumentError) else document.results
        if faults := [result.fault for result in results if result.fault]:
            log.warning("A document's %s", left_alone(faults))
    return documents


@dataclass(eq=False)
class _Job:
    work: Callable[[list[Any]], Sequence[Any]]
    item: Any
    size: int
    future: Future[Any]


class Batcher:
    """A queue of jobs, which one thread runs in batches."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()

    async def submit(
        self, work: Callable[[list[Item]], Sequence[Output]], item: Item, size: int
    ) -> Output:
        """Queue an item of `size` bytes, and wait for its output.

        Items with equal `work` are passed to it as one list. `work` must not change them, since
        they are retried if the batch fails.
        """
        future: Future[Output] = Future()
        with self._lock:
            self._waiting.append(_Job(work, item, size, future))
        self._thread.submit(self._next_batch)
        return await asyncio.wrap_future(future)

    def _next_batch(self) -> None:
        """Run the oldest job together with others of the same `work`, if any are still waiting."""
        batch, size = [], 0
        with self._lock:
            for job in self._waiting:
                if job.work == self._waiting[0].work and size < _BATCH_BYTES:
                    batch.append(job)
                    size += job.size
            self._waiting = [job for job in self._waiting if job not in batch]
        if batch := [job for job in batch if job.future.set_running_or_notify_cancel()]:
            _run(batch)


def _run(batch: list[_Job]) -> None:
    """Run a batch. If it fails, retry each job alone, so that only the faulty job fails."""
    try:
        outputs = batch[0].work([job.item for job in batch])
    except Exception as error:
        if len(batch) == 1:
            batch[0].future.set_exception(error)
        else:
            for job in batch:
                _run([job])
    else:
        for job, output in zip(batch, outputs, strict=True):
            job.future.set_result(output)
