"""Replies to bad input, which name the cause and never quote the input."""

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from mcn_uima.errors import DocumentError


def refuse(status: int, cause: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": cause}, status, headers)


async def refuse_document(_: Request, error: DocumentError) -> JSONResponse:
    return refuse(422, f"The document {error}")


async def refuse_json(_: Request, error: RequestValidationError) -> JSONResponse:
    """In place of FastAPI's own reply, which holds the input."""
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"][1:]))
    if first["type"] == "json_invalid":
        return refuse(422, f"The body is not JSON: it breaks at character {place}.")
    if first["type"] == "extra_forbidden":  # its name is input too
        return refuse(422, "The body has an unknown field. /openapi.json lists those it may have.")
    if not place:
        return refuse(422, "The body must be a JSON object, sent as application/json.")
    return refuse(422, f"{place}: {first['msg']}.")
