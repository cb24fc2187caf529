"""The review page: one HTML file on which people check and correct a run's links.

`reading` joins a mention table with its documents, `stats` groups and samples the mentions, and
`content` selects what fits on the page. page/ holds its HTML, CSS and JavaScript.
"""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

_SCRIPTS = (
    *("elements", "words", "semantic_types", "keys", "data", "concepts"),
    *("decisions", "coverage", "judgements", "storage", "csv", "overrides_file"),
    *("navigation", "notices", "saving", "examples", "choices", "panel", "precision"),
    *("overview", "queue", "note_search", "notes", "sample", "decided"),
    *("keyboard", "help", "main"),
)
"""The page's scripts, which are joined into one module in this order."""


def render_page(data: object) -> bytes:
    """The HTML file, with its style, scripts and data inlined."""
    style, script = _read("page.css"), "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    # This Content Security Policy lets the browser load nothing, and run only the inlined script.
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = Template(_read("page.html"))
    # With `<` escaped, no text can close the script element that holds the data.
    as_json = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return page.substitute(policy=policy, style=style, script=script, data=as_json).encode()


def _read(name: str) -> str:
    return (files(__name__) / "page" / name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
