"""What the model's thread does with a batch of requests."""

import logging
from dataclasses import dataclass
from itertools import chain, islice

from mcn_uima.linking.linker import Linker
from mcn_uima.pipeline.batch import annotate
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.records import Link, Mention
from mcn_uima.text import left_alone
from mcn_uima.uima.config import AnnotationConfig
from mcn_uima.uima.xmi_document import XmiDocument

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Linking:
    """`top_k` can widen the shortlist, so only requests that agree on it share a batch."""

    linker: Linker
    top_k: int

    def __call__(self, requests: list[list[Mention]]) -> list[list[Link]]:
        links = iter(self.linker.link(list(chain.from_iterable(requests)), self.top_k))
        return [list(islice(links, len(mentions))) for mentions in requests]


@dataclass(frozen=True)
class Annotating:
    linker: Linker
    policy: UpdatePolicy
    config: AnnotationConfig

    def __call__(self, requests: list[bytes]) -> list[bytes]:
        documents = [XmiDocument(data, self.config) for data in requests]
        for results in annotate(documents, self.linker, self.policy, self.config.candidates):
            if faults := [result.fault for result in results if result.fault]:
                log.warning("A document's %s", left_alone(faults))
        return [document.to_bytes() for document in documents]
