"""The summary of a run: its counts, timings and failures, as text and as JSON."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from mcn_uima.device import Device
from mcn_uima.errors import McnError
from mcn_uima.limits import parse_json
from mcn_uima.linking.site_tables import Overrides
from mcn_uima.messages import line_numbers, printable
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.runs.document_worker import DocumentResult
from mcn_uima.runs.plan import Shard

Status = Literal["running", "stopped", "finished"]
_LINKING_OUTCOMES = {
    Outcome.LINKED: ("linked", "had no concept"),
    Outcome.CONFIRMED: ("confirmed", "had one concept, which stands"),
    Outcome.NARROWED: ("narrowed", "had several concepts, and now has fewer"),
    Outcome.AMBIGUOUS: ("ambiguous", "several concepts tie"),
    Outcome.CHANGED: ("changed", "had other concepts"),
    Outcome.CUILESS: ("CUI-less", "the model has no concept for it"),
    Outcome.REJECTED: ("rejected", "its concepts were found wrong, and removed"),
    Outcome.NESTED: ("nested", "a piece of a longer mention, so it has no concept"),
}
_LEFT_ALONE_OUTCOMES = {
    Outcome.NOT_COVERED: "of a class that the model does not cover",
    Outcome.KEPT: "with concepts that are protected or not clearly beaten",
    Outcome.DELETED: "with a CUI that UMLS has deleted",
    Outcome.NO_CODE: "whose concept has no code for --iri-prefix",
    Outcome.FAULTY: "faulty",
}
_REQUIRED_KEYS = {"status", "model_id", "mentions", "failed", "without_mentions"}
_LINES_SHOWN = 10


@dataclass
class Summary:
    """The running totals of one run."""

    model_id: str
    shard: Shard
    overrides: Overrides
    device: Device | None = None
    planned: int = 0
    passed_over: int = 0
    written: int = 0
    done_earlier: int = 0
    truncated: int = 0
    found: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    lacks: set[str] = field(default_factory=set)
    """What the concepts that this run wrote lack: "CUI", "TUI", both or neither."""
    used_overrides: set[int | None] = field(default_factory=set)
    failed: list[dict[str, str]] = field(default_factory=list)
    without_mentions: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.monotonic() - start

    def add(self, result: DocumentResult) -> None:
        """Count one document's result."""
        source, name = map(printable, result.task)
        if result.failure:
            self.failed.append({"document": name, "input": source, "cause": result.failure})
            return
        self.done_earlier += result.done_earlier
        self.written += not result.done_earlier
        self.outcomes.update([record.outcome for record in result.records])
        self.truncated += sum(record.truncated for record in result.records)
        self.found += sum(record.found for record in result.records)
        if self.overrides.by_case:
            self.used_overrides.update([record.override for record in result.records])
        if not result.done_earlier:
            self.lacks.update([record.lacks for record in result.records if record.lacks])
        if not result.records:
            self.without_mentions.append(name)

    def to_json(self, status: Status, error: str | None = None) -> bytes:
        total = (datetime.now(UTC) - self.started).total_seconds()
        seconds = self.seconds | {"annotating": total - sum(self.seconds.values()), "total": total}
        fields = {
            "status": status,
            "error": error,
            "model_id": self.model_id,
            "device": self.device and self.device.name,
            "gpu_passed_over": self.device and self.device.passed_over,
            "shard": str(self.shard),
            "started": self.started.isoformat(timespec="seconds"),
            "seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
            "documents": {
                "total": self.planned,
                "written": self.written,
                "done_earlier": self.done_earlier,
                "failed": len(self.failed),
                "passed_over": self.passed_over,
            },
            "mentions": {
                "total": self.outcomes.total(),
                **{outcome.value: self.outcomes[outcome] for outcome in Outcome},
                "truncated": self.truncated,
                "found": self.found,
            },
            "failed": self.failed,
            "without_mentions": self.without_mentions,
            "unmatched_overrides": self._unmatched_overrides() if status == "finished" else None,
            "disagreeing_overrides": [
                [{"file": printable(file), "line": line} for file, line in (used, *unused)]
                for used, unused in self.overrides.disagreements
            ],
        }
        return json.dumps(fields, indent=2).encode() + b"\n"

    def __str__(self) -> str:
        counts = self.outcomes
        reasons = ", ".join(
            f"{counts[o]:,} {why}" for o, why in _LEFT_ALONE_OUTCOMES.items() if counts[o]
        )
        rows = [
            (label, counts[outcome], why) for outcome, (label, why) in _LINKING_OUTCOMES.items()
        ]
        if superseded := counts[Outcome.SUPERSEDED]:
            rows.append(("superseded", superseded, "had a retired CUI, and now has its successor"))
        if overridden := counts[Outcome.OVERRIDDEN]:
            rows.append(("overridden", overridden, "by the site's table"))
        rows.append(
            ("left alone", sum(counts[outcome] for outcome in _LEFT_ALONE_OUTCOMES), reasons)
        )
        width = len(f"{counts.total():,}")

        lines = [f"Documents: {self.written:,} written, {len(self.failed):,} failed"]
        if self.done_earlier:
            lines.append(f"Done earlier, and counted below: {self.done_earlier:,}")
        if self.passed_over:
            lines.append(f"Other files passed over: {self.passed_over:,}")
        found = f", of which mcn-uima found {self.found:,}" if self.found else ""
        lines.append(f"Mentions: {counts.total():,}{found}")
        lines += [f"  {n:>{width},} {label:<11} {why}".rstrip() for label, n, why in rows]
        if self.truncated:
            lines.append(f"Mentions cut at the model's token limit: {self.truncated:,}")
        if unmatched := self._unmatched_overrides():
            where = f" in shard {self.shard}" if self.shard.count > 1 else ""
            count = f"{sum(map(len, unmatched.values())):,} of {len(self.overrides.by_case):,}"
            lines += [
                f"Overrides that matched no mention{where}: {count}",
                *(f"  {file}: {line_numbers(n, _LINES_SHOWN)}" for file, n in unmatched.items()),
            ]
        if disagreements := self.overrides.disagreements:
            lines.append(f"Overrides that disagree, of which the last won: {len(disagreements):,}")
            lines += [f"  {each}" for each in disagreements[:_LINES_SHOWN]]
            if more := disagreements[_LINES_SHOWN:]:
                lines.append(f"  and {len(more):,} more, which --summary lists")
        return "\n".join(lines)

    def _unmatched_overrides(self) -> dict[str, list[int]]:
        """The lines of the overrides that applied to no mention, by file."""
        lines = defaultdict(list)
        for (file, line), number in sorted(self.overrides.numbers.items()):
            if number not in self.used_overrides:
                lines[printable(file)].append(line)
        return lines


def delete_finished_summary(path: Path, shard: Shard) -> None:
    """Delete the previous run's summary, so that a failed run cannot look successful.

    The summary of another of the same N shards stays. It is there by a mistake that `lock_report`
    will name.
    """
    with suppress(McnError, OSError):
        if path.is_file() and (previous := read_summary(path))["status"] == "finished":
            owner = str(previous.get("shard"))
            if owner == str(shard) or not owner.endswith(f"/{shard.count}"):
                path.unlink()


def read_summary(path: Path) -> dict[str, Any]:
    """Read the file of `annotate --summary`."""
    with suppress(ValueError):
        fields = parse_json(path.read_bytes())
        if isinstance(fields, dict) and fields.keys() >= _REQUIRED_KEYS:
            return fields
    raise McnError(f"{path}: is not a summary that `annotate --summary` wrote.")
