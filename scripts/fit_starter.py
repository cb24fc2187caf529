"""Choose the starter model's threshold on the gold CUIs of E3C case reports.

Usage: .venv/bin/python scripts/fit_starter.py FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from mcn_uima import Normalizer
from mcn_uima.uima.xmi import Xmi

WANTED_PRECISION = 0.8
"""The lowest threshold that reaches this wins. A wrong link is a wrong fact, a miss only a gap."""


def gold_mentions(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.glob("*.xml")):
        xmi = Xmi(path.read_bytes())
        for element in xmi.select(["webanno.custom.CLINENTITY"]):
            span = (int(element.attrib[name]) for name in ("begin", "end"))
            yield xmi.covered_text(element, *span)[0], element.attrib["entityID"]


def main(folder: Path) -> None:
    texts, cuis = zip(*gold_mentions(folder), strict=True)
    links = Normalizer("starter", device="cpu").link(texts, top_k=1)
    # Strict: the CUI that would be written must be the gold one.
    answers = [
        (link.similarity, link.candidates[0].concept.id == cui)
        for link, cui in zip(links, cuis, strict=True)
    ]
    print(f"{len(answers)} mentions\n")
    print("| Threshold | Links | Right | Precision | Recall |\n|---|---|---|---|---|")
    enough = []
    for threshold in (hundredths / 100 for hundredths in range(65, 100)):
        linked = [is_right for similarity, is_right in answers if similarity > threshold]
        right = sum(linked)
        print(
            f"| {threshold:.2f} | {len(linked)} | {right} "
            f"| {right / len(linked):.1%} | {right / len(answers):.1%} |"
        )
        if right / len(linked) >= WANTED_PRECISION:
            enough.append(threshold)
    print(f"\nChosen: {min(enough, default=None)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
