"""One `annotate` command, from its lock to its table and summary."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.loading import start_linker
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.runs import locks
from mcn_uima.runs.corpus import annotate_corpus
from mcn_uima.runs.document_worker import WorkerConfig
from mcn_uima.runs.plan import Plan, make_plan
from mcn_uima.runs.settings import settings_hash
from mcn_uima.runs.shard import Shard
from mcn_uima.runs.state import ResumeState
from mcn_uima.runs.summary import Summary
from mcn_uima.tables.rows import RowMaker, columns
from mcn_uima.tables.write import new_table
from mcn_uima.text import printable
from mcn_uima.uima.config import AnnotationConfig


@dataclass(frozen=True, kw_only=True)
class AnnotationRun:
    inputs: Sequence[Path]
    listed: Sequence[str] | None
    output: Path
    shard: Shard
    gunzip: bool
    force: bool
    table: Path | None
    with_text: bool
    summary: Path | None
    device: str
    exact: bool
    workers: int
    max_document_mib: int

    def start(
        self, open_model: Callable[[], Model], policy: UpdatePolicy, config: AnnotationConfig
    ) -> Summary:
        if self.summary:
            locks.withdraw(self.summary, self.shard)
        model = open_model()
        summary = Summary(model.id, self.shard)
        with summary.timing("planning"):
            plan = make_plan(self.inputs, self.listed, self.output, self.shard, self.gunzip)
        summary.planned, summary.passed_over = len(plan), plan.passed_over
        with ExitStack() as held:
            writer = held.enter_context(locks.lock_shard(self.output, self.shard, self.listed))
            for path in filter(None, (self.table, self.summary)):
                held.enter_context(locks.claim(path, self.output, self.shard))
            if not self.force:
                locks.check_replaceable(self.table, self.summary)
            job = WorkerConfig(
                model=model,
                policy=policy,
                config=config,
                state=ResumeState(
                    self.output, settings_hash(model, policy, config, self.exact), writer
                ),
                max_bytes=self.max_document_mib * 2**20,
                force=self.force,
                with_text=self.with_text,
            )
            self._report(summary.to_json("running"), writer)
            try:
                if not self.force:
                    with summary.timing("planning"):
                        job.state.check_replaceable(plan)
                self._annotate(plan, job, summary)
            except BaseException as error:
                cause = str(error) if isinstance(error, McnError) else type(error).__name__
                with suppress(McnError):  # the disk may be full
                    self._report(summary.to_json("stopped", cause), writer)
                raise
            self._report(summary.to_json("finished"), writer)
        return summary

    def _annotate(self, plan: Plan, job: WorkerConfig, summary: Summary) -> None:
        def load() -> Linker:
            with summary.timing("loading"):
                return start_linker(job.model, self.device, self.exact)

        with ExitStack() as stack:
            if self.table:
                table = new_table(self.table, columns(self.with_text), job.state.writer)
                add, maker = stack.enter_context(table), RowMaker(job.model)
            each = stack.enter_context(closing(annotate_corpus(plan, job, load, self.workers)))
            bar = tqdm(each, "Annotating", len(plan), unit=" documents", disable=None, leave=False)
            for done in stack.enter_context(bar):
                summary.add(done)
                if self.table:
                    add(maker.rows(printable(done.task.name), done.records, done.texts))

    def _report(self, summary: bytes, writer: str) -> None:
        if self.summary:
            with atomic.writing(self.summary), atomic.new_file(self.summary, writer) as file:
                file.write(summary)
