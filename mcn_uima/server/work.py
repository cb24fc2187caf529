"""The work that the model's thread does for a batch of requests."""

import logging
from dataclasses import dataclass
from itertools import chain, islice

from mcn_uima.errors import DocumentError
from mcn_uima.linking.linker import Linker
from mcn_uima.pipeline.batch import annotate
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.records import Link, Mention
from mcn_uima.text import left_alone
from mcn_uima.uima.config import AnnotationConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Linking:
    """Links the texts of several requests at once. Requests with the same `top_k` share a batch."""

    linker: Linker
    top_k: int

    def __call__(self, requests: list[list[Mention]]) -> list[list[Link]]:
        links = iter(self.linker.link(list(chain.from_iterable(requests)), self.top_k))
        return [list(islice(links, len(mentions))) for mentions in requests]


@dataclass(frozen=True)
class Annotating:
    """Annotates the documents of several requests at once."""

    linker: Linker
    policy: UpdatePolicy
    config: AnnotationConfig

    def __call__(self, requests: list[bytes]) -> list[bytes | DocumentError]:
        replies: list[bytes | DocumentError] = []
        for annotated in annotate(requests, self.linker, self.policy, self.config):
            if isinstance(annotated, DocumentError):
                replies.append(annotated)
                continue
            if faults := [result.fault for result in annotated.results if result.fault]:
                log.warning("A document's %s", left_alone(faults))
            replies.append(annotated.xmi)
        return replies
