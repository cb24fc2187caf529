"""The routes of the HTTP server."""

import json
import logging
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer

from mcn_uima.errors import DocumentCrash, DocumentError
from mcn_uima.linking.linker import Linker
from mcn_uima.messages import left_alone
from mcn_uima.pipeline.batch import annotate
from mcn_uima.records import Link, Mention, link_json
from mcn_uima.server import schemas
from mcn_uima.server.batcher import Batcher
from mcn_uima.server.guard import Guard, Limits, refuse_document, refuse_json
from mcn_uima.settings import RunSettings
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.json_cas import is_json_cas

log = logging.getLogger(__name__)

_XML, _JSON = "application/xml", "application/json"
_XMI_BODY = {
    "content": {_XML: {"schema": {"type": "string"}}, _JSON: {"schema": {"type": "object"}}}
}


def make_app(linker: Linker, settings: RunSettings, limits: Limits) -> FastAPI:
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
        links = [link_json(text, link) | {"overridden": link.overridden} for text, link in pairs]
        return {"links": links}

    @app.post(
        "/annotate",
        response_class=Response,
        responses={200: _XMI_BODY},
        openapi_extra={"requestBody": {"required": True, **_XMI_BODY}},
        dependencies=secured,
    )
    async def annotate(request: Request) -> Response:
        """Annotate one XMI or JSON CAS document, as `mcn-uima annotate` does."""
        data = await request.body()
        annotated = await batcher.submit(annotating, data, len(data))
        if isinstance(annotated, DocumentCrash):
            log.error("A document %s", annotated)
            raise HTTPException(500, "The server failed. Its log says where.")
        if isinstance(annotated, DocumentError):
            raise annotated
        return Response(annotated, media_type=_JSON if is_json_cas(annotated) else _XML)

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
    linker: Linker, settings: RunSettings, requests: list[bytes]
) -> list[bytes | DocumentError]:
    """Annotate the documents of several requests at once."""
    replies: list[bytes | DocumentError] = []
    for annotated in annotate(requests, linker, settings):
        if isinstance(annotated, DocumentError):
            replies.append(annotated)
            continue
        if faults := [result.fault for result in annotated.results if result.fault]:
            log.warning("A document's %s", left_alone(faults))
        replies.append(annotated.xmi)
    return replies
