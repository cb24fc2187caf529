"""An annotator for ctakes-pbj, cTAKES's Python bridge, which calls the methods here by name."""

import logging
import os
from argparse import Namespace
from collections import Counter
from typing import TYPE_CHECKING, Any

from mcn_uima.errors import DocumentError, McnError, describe_crash
from mcn_uima.normalizer import Normalizer
from mcn_uima.text import left_alone

if TYPE_CHECKING:
    from cassis import Cas

__all__ = ["McnAnnotator"]

log = logging.getLogger(__name__)


class McnAnnotator:
    """`options` are those of `Normalizer`, less the model, which `--mcn_model` names."""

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
        """Some releases of the bridge take the change in place, and others the returned CAS."""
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
        log.log(
            logging.WARNING if self._failed else logging.INFO,
            "Documents: %s annotated, %s failed. Mentions: %s.",
            f"{self._documents - self._failed:,}",
            f"{self._failed:,}",
            outcomes or "none",
        )

    def handle_exception(
        self, thrower: object, exceptable: Exception, initializing: bool = False
    ) -> None:
        """The pipeline ends early, and the bridge has printed why."""
        if not initializing:
            self.collection_process_complete()
