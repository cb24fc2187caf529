"""One run of `annotate`: it plans, takes locks, drives the workers and writes the reports."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tqdm import tqdm

from mcn_uima.device import rare_garbage_collection
from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.files.documents import xml_size
from mcn_uima.files.permissions import UNRESTRICTED, Permissions, permissions_of, strictest
from mcn_uima.linking.retrieval import Retriever
from mcn_uima.messages import left_alone, printable
from mcn_uima.normalizer import load_retriever, open_model
from mcn_uima.pipeline.batch import BYTES_PER_CHARACTER, in_batches
from mcn_uima.pipeline.mention_record import lacking_warning
from mcn_uima.runs import state
from mcn_uima.runs.document_worker import DocumentResult, WorkerConfig
from mcn_uima.runs.plan import Plan, Shard, Task, make_plan
from mcn_uima.runs.state import ResumeState, settings_hash
from mcn_uima.runs.summary import Summary, delete_finished_summary, read_summary
from mcn_uima.runs.workers import annotate_batches
from mcn_uima.settings import RunSettings
from mcn_uima.tables.mention_table import RowMaker, columns, new_table, read_table
from mcn_uima.uima.file_document import InputStats

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AnnotationRun:
    """A run of `annotate`. Its other fields are the command's options for files and resources."""

    settings: RunSettings
    inputs: Sequence[Path]
    listed: Sequence[str] | None
    """The paths in `--files-from`."""
    output: Path
    shard: Shard
    gunzip: bool
    encoding: str
    force: bool
    table: Path | None
    with_text: bool
    summary: Path | None
    workers: int
    max_document_mib: int

    def start(self) -> Summary:
        """Plan the run, take its locks, annotate its documents and write its reports."""
        previous = permissions_of(self.summary) if self.summary else UNRESTRICTED
        if self.summary:
            delete_finished_summary(self.summary, self.shard)
        model = open_model(self.settings)
        summary = Summary(model.id, self.shard, model.site.overrides)
        with summary.timing("planning"):
            plan = make_plan(
                self.inputs,
                self.listed,
                self.output,
                self.shard,
                gunzip=self.gunzip,
                takes_notes=self.settings.find,
            )
            has_report = self.table or self.summary
            permissions = strictest(map(Task.permissions, plan if has_report else ()))
        summary.planned, summary.passed_over = len(plan), plan.passed_over
        with ExitStack() as held_locks:
            writer = held_locks.enter_context(
                state.lock_shard(self.output, self.shard, self.listed)
            )
            for path in filter(None, (self.table, self.summary)):
                held_locks.enter_context(state.lock_report(path, self.output, self.shard))
            if not self.force:
                _check_replaceable(self.table, "table", lambda path: next(read_table(path), None))
                _check_replaceable(self.summary, "summary", read_summary)
            worker_config = WorkerConfig(
                model=model,
                settings=self.settings,
                state=ResumeState(
                    self.output, settings_hash(model, self.settings, self.encoding), writer
                ),
                max_bytes=self.max_document_mib * 2**20,
                force=self.force,
                with_text=self.with_text,
                encoding=self.encoding,
            )
            write_summary = partial(
                self._write_summary, writer=writer, permissions=permissions & previous
            )
            write_summary(summary.to_json("running"))
            try:
                worker_config.state.check_none_lost(plan.empty_links)
                if not self.force:
                    with summary.timing("planning"):
                        worker_config.state.check_replaceable(plan)
                self._annotate(plan, worker_config, summary, permissions)
            except BaseException as error:
                cause = str(error) if isinstance(error, McnError) else type(error).__name__
                with suppress(McnError):  # the disk may be full
                    write_summary(summary.to_json("stopped", cause))
                raise
            write_summary(summary.to_json("finished"))
        return summary

    def _annotate(
        self, plan: Plan, config: WorkerConfig, summary: Summary, permissions: Permissions
    ) -> None:
        def load() -> Retriever:
            with summary.timing("loading"):
                retriever = load_retriever(self.settings, config.model)
            summary.device = retriever.device
            log.info("Linking on %s.", retriever.device.name)
            return retriever

        with rare_garbage_collection(), ExitStack() as stack:
            if self.table:
                writer = state.report_writer(self.output, config.state.writer)
                table = new_table(self.table, columns(self.with_text), writer, permissions)
                add_rows, row_maker = stack.enter_context(table), RowMaker(config.model)
            results = _annotate_documents(plan, config, load, self.workers)
            stack.enter_context(closing(results))
            bar = tqdm(
                results, "Annotating", len(plan), unit=" documents", disable=None, leave=False
            )
            for result in stack.enter_context(bar):
                _log_faults(result)
                summary.add(result)
                if self.table:
                    name = printable(result.task.name)
                    add_rows(row_maker.rows(name, result.records, result.texts))
        if summary.lacks:
            log.warning("%s", lacking_warning(summary.lacks))

    def _write_summary(self, summary: bytes, writer: str, permissions: Permissions) -> None:
        if path := self.summary:
            writer = state.report_writer(self.output, writer)
            with (
                atomic.writing(path),
                atomic.new_file(path, writer, permissions=permissions) as file,
            ):
                file.write(summary)


def _check_replaceable(path: Path | None, kind: str, read: Callable[[Path], object]) -> None:
    """Refuse to overwrite a file with content, unless it reads as an earlier run's."""
    if path and path.exists() and path.stat().st_size:
        try:
            read(path)
        except McnError:
            raise McnError(
                f"{path}: already exists, and is not a {kind} that mcn-uima wrote. "
                "Pass --force to overwrite."
            ) from None


def _annotate_documents(
    tasks: Iterable[Task], config: WorkerConfig, load: Callable[[], Retriever], max_workers: int
) -> Generator[DocumentResult, None, None]:
    """Yield each document's result in order, including the results of those that fail."""
    stats, unfinished = InputStats(config.settings), set[Task]()

    def batches() -> Iterator[list[Task]]:
        for batch in in_batches(tasks, _size_of):
            unfinished.update(batch)
            yield batch

    try:
        with closing(annotate_batches(batches(), config, load, max_workers)) as results:
            for documents, batch_stats in results:
                stats.merge(batch_stats)
                unfinished.difference_update(each.task for each in documents)
                yield from documents
    finally:
        config.state.remove_drafts(unfinished)
    for warning in stats.warnings(finds=config.settings.find):
        log.warning("%s", warning)


def _size_of(task: Task) -> int:
    return xml_size(task.source) * (BYTES_PER_CHARACTER if task.is_note else 1)


def _log_faults(result: DocumentResult) -> None:
    if result.failure:
        log.error("%s: %s", result.task.source, result.failure)
    elif not result.done_earlier and (faults := [r.fault for r in result.records if r.fault]):
        log.warning("%s: %s", result.task.source, left_alone(faults))
