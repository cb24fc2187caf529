"""An error names its true cause."""

import errno
import shutil
import sqlite3
import sys
from types import SimpleNamespace

import pytest
from helpers import FEVER, put

from mcn_uima import McnError, Mention, Normalizer


@pytest.mark.parametrize("command", ["adapt notes", "train gold.csv --fit-only"])
@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), sqlite3.OperationalError("full")]
)
def test_a_full_disk(cli, model, scratch, monkeypatch, command, error):
    def fail(*_):
        raise error

    put({"notes/1.txt": "A fever since Monday.", "notes/2.txt": "The fever broke."})
    put({"gold.csv": f"mention,id\nhot,{FEVER}\n"})
    monkeypatch.setattr(shutil, "copyfile", fail)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    printed = cli(*command.split(), "--model", model, "-o", "new", status=1).stderr
    assert printed.endswith("Error: new: cannot be written: No space left on device.\n")


def test_a_failed_import_is_not_blamed_on_the_model(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcn_uima.encoders.onnx_bert", None)
    with pytest.raises(McnError, match=r"^A library cannot be imported: .*onnx_bert"):
        Normalizer(model, device="cpu")


@pytest.mark.parametrize("span", [(0, 5), (3, 7), (4, 9), (3, 18), (3, 3)])
def test_offsets_that_do_not_hold_a_mentions_text(span):
    with pytest.raises(ValueError, match="do not hold its text") as refusal:
        Mention("fever", None, "No fever and cancer.", *span)
    assert "fever" not in str(refusal.value)


@pytest.mark.parametrize("text", ["Left  atrium is dilated", "left atrium dilated"])
def test_offsets_may_enclose_the_parts_of_a_mention(text):
    assert Mention(text, None, "The left atrium\nis dilated.", 4, 26).end == 26
