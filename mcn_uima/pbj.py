"""An annotator and a pipeline for ctakes-pbj, cTAKES's Python bridge.

`python -m mcn_uima.pbj` runs the pipeline, with the bridge's options and `--mcn_model`.
"""

import logging
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any

from mcn_uima.errors import DocumentError, McnError, describe_crash
from mcn_uima.messages import left_alone
from mcn_uima.normalizer import Normalizer

if TYPE_CHECKING:
    from cassis import Cas

__all__ = ["McnAnnotator", "run_pipeline"]

log = logging.getLogger(__name__)


class McnAnnotator:
    """Links the mentions of each CAS in place. The bridge calls its methods by name.

    `options` are those of `Normalizer`, less the model, which `--mcn_model` names.
    """

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._model: str | None = None
        self._documents = self._failed = 0
        self._outcomes: Counter[str] = Counter()

    def declare_params(self, arg_parser: Any) -> None:
        arg_parser.add_arg(
            "--mcn_model",
            default=os.environ.get("MCN_UIMA_MODEL"),
            help="A model folder of mcn-uima, or the word `starter`.",
        )

    def init_params(self, args: Namespace) -> None:
        self._model = args.mcn_model

    def initialize(self) -> None:
        # Not in `init_params`, whose errors the bridge does not pass on to its other components.
        if not self._model:
            raise McnError(
                "No model was named. Pass --mcn_model (or set MCN_UIMA_MODEL) with a model "
                "folder, or with `starter`."
            )
        self._normalizer = Normalizer(self._model, **self._options)

    def process(self, cas: "Cas") -> "Cas":
        """Annotate a CAS. Some releases of the bridge take it in place, and others as returned."""
        normalizer = self._normalizer
        self._documents += 1
        name = f"Document {self._documents:,}"
        try:
            results = normalizer.annotate_cas(cas)
        except Exception as error:  # any that escapes ends the pipeline
            self._failed += 1
            known = isinstance(error, DocumentError)
            log.error("%s %s", name, error if known else f"failed: {describe_crash(error)}")
            return cas
        self._outcomes.update(result.outcome for result in results)
        if faults := [result.fault for result in results if result.fault]:
            log.warning("%s: %s", name, left_alone(faults))
        return cas

    def collection_process_complete(self) -> None:
        outcomes = ", ".join(f"{n:,} {outcome}" for outcome, n in sorted(self._outcomes.items()))
        # The bridge configures no logging, and Python then prints nothing below a warning.
        log.warning(
            "Documents: %s annotated, %s failed. Mentions: %s.",
            f"{self._documents - self._failed:,}",
            f"{self._failed:,}",
            outcomes or "none",
        )

    def handle_exception(
        self, thrower: object, exceptable: Exception, initializing: bool = False
    ) -> None:
        """Report the counts when the pipeline ends early. The bridge has printed why."""
        if not initializing:
            self.collection_process_complete()


def run_pipeline(*annotators: Any) -> None:
    """Pass each CAS from cTAKES through the annotators and back, until cTAKES has no more.

    cTAKES waits for each reply with no time limit. So whatever ends the pipeline early, cTAKES is
    sent the bridge's stop message, and `SystemExit` gives the cause.
    """
    from ctakes_pbj.component.pbj_receiver import PBJReceiver
    from ctakes_pbj.pbj_tools.stomp_receiver import StompReceiver
    from ctakes_pbj.pipeline.pbj_pipeline import PBJPipeline
    from stomp.exception import StompException

    pipeline, sender = PBJPipeline(), _make_sender()
    pipeline.reader(PBJReceiver())
    for annotator in (*annotators, sender):
        pipeline.add(annotator)

    endings: SimpleQueue[Exception | None] = SimpleQueue()

    def watched(function: Callable[..., object]) -> Callable[..., None]:
        def call(*arguments: object) -> None:
            try:
                function(*arguments)
            except Exception as error:
                endings.put(error)

        return call

    # These run in the STOMP client's thread, where an exception would go unnoticed.
    StompReceiver.on_message = watched(StompReceiver.on_message)
    StompReceiver.on_disconnected = watched(StompReceiver.on_disconnected)
    try:
        pipeline.initialize()
        Thread(target=watched(lambda: endings.put(pipeline.run())), daemon=True).start()
        if error := endings.get():
            raise error
        if not sender.completed:  # later releases print an exception, and return as usual
            raise McnError("The bridge's pipeline ended early.")
    except StompException:
        raise SystemExit("Error: The broker cannot be reached.") from None
    except (McnError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
    except Exception as error:  # its message may quote the note
        raise SystemExit(f"Error: {describe_crash(error)}") from None
    finally:
        with suppress(StompException):
            sender.send_stop()


def _make_sender() -> Any:
    from ctakes_pbj.component.pbj_sender import PBJSender

    class AsciiSender(PBJSender):  # type: ignore[misc]
        """The bridge's sender, with ASCII XMI and one stop message at most."""

        completed = _stopped = False

        def process(self, cas: "Cas") -> "Cas":
            # cTAKES decodes a reply 1,024 bytes at a time, which breaks longer characters.
            self.send_text(cas.to_xmi().encode("ascii", "xmlcharrefreplace").decode())
            return cas

        def collection_process_complete(self) -> None:
            self.completed = True
            self.send_stop()

        def send_stop(self) -> None:
            if self._stopped or self.queue is None:  # no queue: the options were not read
                return
            self._stopped = True
            if self.conn is None:
                self.initialize()
            super().send_stop()

    return AsciiSender()


if __name__ == "__main__":
    run_pipeline(McnAnnotator())
