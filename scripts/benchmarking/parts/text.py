"""The time and memory from plain text to XMI: `annotate --find` against cTAKES alone."""

from collections.abc import Mapping

from benchmarking import workloads
from benchmarking.bench import ROOT, Bench, Run, run, write_texts
from benchmarking.data import OPEN_CLINICAL
from benchmarking.tables import Tables, table

_NOTES = 1_000
_LENGTHS = (50_000, 200_000, 800_000)
"""The characters of each long note, which is the start of the notes' joined text."""


def measure(bench: Bench) -> Tables:
    model, notes = bench.built(OPEN_CLINICAL), workloads.notes(bench, _NOTES)
    run(script := ROOT / "scripts/ctakes", "--help")  # its first run compiles it

    def arguments(texts: Mapping[str, str]) -> tuple[object, ...]:
        return write_texts(bench.fresh("texts"), texts), "-o", bench.fresh("out"), "--model", model

    def find(texts: Mapping[str, str]) -> list[str | int]:
        done = bench.command("annotate", *arguments(texts), "--find")
        return _row("`annotate --find`", texts, done)

    rows = [_row("`scripts/ctakes`", notes, run(script, *arguments(notes))), find(notes)]
    joined = "\n\n".join(notes.values())
    rows += [find({"long": joined[: bench.scaled(length)]}) for length in _LENGTHS]
    return {"text": table(["Command", "Notes", "Characters", "Time", "Peak memory"], rows)}


def _row(command: str, texts: Mapping[str, str], done: Run) -> list[str | int]:
    characters = sum(map(len, texts.values()))
    return [command, len(texts), characters, f"{done.seconds:.1f} s", f"{done.peak_mb:,.0f} MB"]
