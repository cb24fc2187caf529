"""What the model's thread does with a batch of requests."""

import logging
from dataclasses import dataclass
from itertools import chain, islice

from mcn_uima.model.linker import Linker
from mcn_uima.pipeline.annotate import annotate
from mcn_uima.pipeline.rules import Rules
from mcn_uima.records import Link, Mention
from mcn_uima.text import left_alone
from mcn_uima.uima.profile import Profile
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
    rules: Rules
    profile: Profile

    def __call__(self, requests: list[bytes]) -> list[bytes]:
        documents = [XmiDocument(data, self.profile) for data in requests]
        for results in annotate(documents, self.linker, self.rules, self.profile.candidates):
            if faults := [result.fault for result in results if result.fault]:
                log.warning("A document's %s", left_alone(faults))
        return [document.to_bytes() for document in documents]
