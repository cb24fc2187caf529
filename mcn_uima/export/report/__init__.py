"""The review page: one HTML file on which people check and correct a run's links.

`notes` joins a mention table with its documents, `stats` groups and counts the mentions, and
`content` selects what fits on the page. page/ holds its HTML, CSS and JavaScript.
See docs/guides/review.md.
"""

import base64
import hashlib
from importlib.resources import files
from string import Template

from mcn_uima.export.report.content import to_json

_SCRIPTS = ("parts", "decisions", "entry", "overview", "lists", "notes", "main")


def render_page(data: object) -> bytes:
    """The HTML file, with its style, scripts and data inlined."""
    style, script = _read("page.css"), "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    # This Content Security Policy lets the browser load nothing, and run only the inlined script.
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = Template(_read("page.html"))
    return page.substitute(policy=policy, style=style, script=script, data=to_json(data)).encode()


def _read(name: str) -> str:
    return (files(__name__) / "page" / name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
