"""Unpacks the data of a review page, as its script does."""

import base64
import json
import zlib

from lxml import html


def data_of(path="r.html"):
    """Each mark of a note becomes a dictionary of its offsets, entry, answer and ranking."""
    data = json.loads(html.parse(path, html.HTMLParser(huge_tree=True)).find(".//script").text)
    lines, data["vocabulary"] = _unpack(data.pop("run")), _unpack(data["vocabulary"])
    for part in ("decisions", "entries", "concepts", "rankings"):
        data[part] = [item for line in lines for item in line.get(part, ())]
    data["notes"] = [line["note"] for line in lines if "note" in line]
    data["sampled"] = [line["sampled"] for line in lines if "sampled" in line]
    for note in data["notes"]:
        note["marks"] = [_mark(data, *mark) for mark in note["marks"]]
    return data


def _mark(data, begin, end, entry, answer, ranking, _status):
    entry, ranking = data["entries"][entry], data["rankings"][ranking]
    answer = entry["answers"][answer]
    return {"begin": begin, "end": end, "entry": entry, "answer": answer, "ranking": ranking}


def _unpack(packed):
    return list(map(json.loads, zlib.decompress(base64.b64decode(packed)).splitlines()))
