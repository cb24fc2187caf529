"""The one file: markup, style, script and data."""

import base64
import hashlib
from importlib.resources import files
from string import Template

from mcn_uima.export.report.budget import to_json

_SCRIPTS = ("parts", "decisions", "entry", "overview", "lists", "notes", "main")


def render(data: object) -> bytes:
    style, script = _read("page.css"), "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    # The browser loads nothing, and runs no code but this.
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = Template(_read("page.html"))
    return page.substitute(policy=policy, style=style, script=script, data=to_json(data)).encode()


def _read(name: str) -> str:
    return (files(__name__) / name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
