"""Plans the updates of one document's mentions: first each alone, and then those that overlap."""

from collections.abc import Sequence

from mcn_uima.linking.model import Model
from mcn_uima.pipeline.nesting import find_pieces
from mcn_uima.pipeline.policy import Outcome, Update, UpdatePolicy, as_tie, removal
from mcn_uima.pipeline.rivals import sharing_a_span
from mcn_uima.records import Link
from mcn_uima.uima.document import MentionAnnotation


def plan_updates(
    mentions: Sequence[MentionAnnotation],
    answers: Sequence[Link | Outcome],
    policy: UpdatePolicy,
    model: Model,
    tolerance: float,
) -> list[Update]:
    """`answers` has each mention's link, or why it is left alone."""
    updates = []
    for annotation, answer in zip(mentions, answers, strict=True):
        if isinstance(answer, Outcome):
            update = Update(answer)
        else:
            update = policy.plan_update(annotation, answer, model.concepts, tolerance)
        updates.append(policy.follow_retirements(annotation, update, model.concepts))
    ids = [update.ids_after(each) for update, each in zip(updates, mentions, strict=True)]

    pieces = find_pieces(mentions, lambda i: bool(ids[i])) if policy.nested == "clear" else ()
    for index in pieces:
        annotation = mentions[index]
        is_protected = policy.existing == "skip" and annotation.existing
        if not (is_protected or model.site.overrides.is_for_occurrence(annotation.mention)):
            updates[index], ids[index] = Update(Outcome.NESTED, removal(annotation), ()), []

    with_concepts = (index for index, each in enumerate(mentions) if ids[index] and not each.fault)
    for group in sharing_a_span(mentions, with_concepts):
        if len({id_ for index in group for id_ in ids[index]}) > 1:
            for index in group:
                link, is_sole = answers[index], len(ids[index]) == 1
                if is_sole and isinstance(link, Link) and link.concept and not link.overridden:
                    updates[index] = as_tie(mentions[index], updates[index], link)
    return updates
