"""Unpacks the data of a review page, as its script does."""

import base64
import json
import zlib

from lxml import html


def data_of(path="r.html"):
    """Each mark of a note becomes a dictionary of its offsets, entry and answer."""
    data = json.loads(html.parse(path, html.HTMLParser(huge_tree=True)).find(".//script").text)
    lines, data["vocabulary"] = _unpack(data.pop("run")), _unpack(data["vocabulary"])
    for part in ("decisions", "entries", "concepts"):
        data[part] = [item for line in lines for item in line.get(part, ())]
    data["notes"] = [line["note"] for line in lines if "note" in line]
    for note in data["notes"]:
        marks = ((*span, data["entries"][entry], answer) for *span, entry, answer in note["marks"])
        note["marks"] = [
            {"begin": begin, "end": end, "entry": entry, "answer": entry["answers"][answer]}
            for begin, end, entry, answer in marks
        ]
    return data


def _unpack(packed):
    return list(map(json.loads, zlib.decompress(base64.b64decode(packed)).splitlines()))
