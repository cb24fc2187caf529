"""The inputs of the timed parts: mentions, documents and models, real or generated."""

import gzip
import itertools
import json
import random
import re
import resource
import string
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

from benchmarking.bench import Bench, in_process, timed
from benchmarking.data import OPEN_CLINICAL
from benchmarking.internals import write_random_model
from mcn_uima import Link, Mention, Normalizer

CONCEPTS, NAMES = 434_056, 1_130_000
"""The size of the paper's vocabulary for n2c2 2019."""
RELATIONS_OF_A_CONCEPT = 14
"""The rows that each concept has in a generated MRREL. Four of them are of the hierarchy."""
REWRITE_ALL = ("--existing", "replace", "--threshold", "-1")
"""With these options, `annotate` rewrites every mention."""

_CTAKES_NOTES = 200
_XMI = (
    '<?xml version="1.0" encoding="UTF-8"?><xmi:XMI xmlns:xmi="http://www.omg.org/XMI" '
    'xmlns:cas="http:///uima/cas.ecore" '
    'xmlns:refsem="http:///org/apache/ctakes/typesystem/type/refsem.ecore" '
    'xmlns:textsem="http:///org/apache/ctakes/typesystem/type/textsem.ecore" xmi:version="2.0">'
    '<cas:NULL xmi:id="0"/>{elements}'
    '<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" sofaString={text}/>'
    '<cas:View sofa="1" members="{members}"/></xmi:XMI>'
)


class Mark(NamedTuple):
    """A mention's span in its document, and the ids of its concepts."""

    begin: int
    end: int
    ids: Sequence[str] = ()


def mentions(bench: Bench, count: int | None = None) -> list[str]:
    """Distinct mention texts. By default there are enough to keep the device busy for seconds."""
    count = bench.scaled(count or (200_000 if bench.gpu else 1_000))
    return bench.data.mentions()[:count] if bench.data.folder else invented(count)


def invented(count: int) -> list[str]:
    """Distinct random texts. To the generated encoder, they have as many tokens as real ones."""
    draw, found = random.Random(0), dict[str, None]()
    while len(found) < count:
        length = draw.choice([2, 3, 3, 4, 4, 4, 5, 6, 9])
        found["".join(draw.choices(string.ascii_lowercase, k=length))] = None
    return list(found)


def random_words(count: int) -> list[str]:
    draw = random.Random(0)
    return [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(3, 11))) for _ in range(count)
    ]


def xmi(texts: Sequence[str]) -> bytes:
    """A cTAKES document that holds only these mentions, with a space between them."""
    begins = itertools.accumulate((len(text) + 1 for text in texts), initial=0)
    marks = (Mark(begin, begin + len(text)) for begin, text in zip(begins, texts, strict=False))
    return marked_xmi(" ".join(texts), marks)


def marked_xmi(text: str, marks: Iterable[Mark]) -> bytes:
    """A cTAKES document with a mention for each mark."""
    xmi_ids, elements, members = map(str, itertools.count(2)), [], []
    for begin, end, ids in marks:
        members.append(next(xmi_ids))
        features = f'xmi:id="{members[-1]}" sofa="1" begin="{begin}" end="{end}"'
        if concepts := {next(xmi_ids): id_ for id_ in ids}:
            features += f' ontologyConceptArr="{" ".join(concepts)}"'
        elements.append(f"<textsem:SignSymptomMention {features}/>")
        for xmi_id, id_ in concepts.items():
            elements.append(f'<refsem:OntologyConcept xmi:id="{xmi_id}" code={quoteattr(id_)}/>')
    parts = {"elements": "".join(elements), "text": quoteattr(text), "members": " ".join(members)}
    return _XMI.format_map(parts).encode()


def write_documents(bench: Bench, documents: Sequence[bytes]) -> Path:
    (folder := bench.fresh("documents")).mkdir()
    for number, content in enumerate(documents):
        (folder / f"{number:06}.xmi").write_bytes(content)
    return folder


def write_umls(folder: Path, concepts: int, names: int) -> Path:
    """Write MRCONSO, MRSTY and MRREL. A concept has a parent in each of two sources."""
    draw, words = random.Random(0), random_words(9_999)
    folder.mkdir()
    conso, sty, rel = (folder / f"MR{table}.RRF" for table in ("CONSO", "STY", "REL"))
    with conso.open("w") as atoms, sty.open("w") as types, rel.open("w") as relations:
        for number in range(concepts):
            cui, source = f"C{number:07}", draw.choice(["SNOMEDCT_US", "RXNORM"])
            types.write(f"{cui}|T047|B2.2.1.2.1|Disease or Syndrome|AT{number}||\n")
            for atom in range(names * number // concepts, names * (number + 1) // concepts):
                name = " ".join(draw.choices(words, k=draw.randint(2, 6)))
                ids = f"L{atom}|PF|S{atom}|Y|A{atom}||{number}|"
                atoms.write(f"{cui}|ENG|P|{ids}|{source}|PT|{number}|{name}|9|N||\n")
            for pair in range(RELATIONS_OF_A_CONCEPT // 2):
                other, sab = f"C{draw.randint(0, number):07}", ("SNOMEDCT_US", "MSH")[pair % 2]
                up, down = ("PAR", "CHD") if pair < 2 else ("RO", "RO")
                for first, relation, second in ((cui, up, other), (other, down, cui)):
                    ends = f"{first}|A1|SCUI|{relation}|{second}|A2|SCUI"
                    relations.write(f"{ends}||R{number}||{sab}|{sab}|0|N|N||\n")
    return folder


def thirty_notes(bench: Bench) -> list[bytes]:
    """cTAKES 3.2.2's output for 30 notes, or else generated documents with as many mentions."""
    if bench.data.folder:
        return [gzip.decompress(path.read_bytes()) for path in bench.data.ctakes3_notes()]
    draw, texts = random.Random(0), invented(1_000)
    return [xmi(draw.choices(texts, k=91)) for _ in range(30)]


def notes(bench: Bench, count: int) -> dict[str, str]:
    """Evenly spread MTSamples notes, by id."""
    every, count = list(bench.data.notes().items()), bench.scaled(count)
    return dict(every[:: max(len(every) // count, 1)][:count])


def ctakes_output(bench: Bench) -> Path:
    """cTAKES's output for MTSamples notes, with open-clinical as its dictionary."""
    return bench.ctakes(notes(bench, _CTAKES_NOTES), bench.data[OPEN_CLINICAL])


def large_encoder_model(bench: Bench, *options: str) -> Path:
    """`build`'s model, with the large encoder, of the concepts that cTAKES found in the notes."""
    documents = (path.read_text("utf-8") for path in ctakes_output(bench).glob("*.xmi"))
    found = {cui for document in documents for cui in re.findall(r' cui="(\w+)"', document)}
    with gzip.open(bench.data[OPEN_CLINICAL], "rt", encoding="utf-8") as file:
        lines = [next(file), *(line for line in file if line.partition("\t")[0] in found)]
    (vocabulary := bench.scratch / "found.tsv").write_text("".join(lines), "utf-8")
    return bench.model("build", vocabulary, "--encoder", bench.large_encoder, *options)


def random_model(bench: Bench, encoder: str, concepts: int, names: int = 0) -> Path:
    """A model with random embeddings, which take as long to search as real ones."""
    sizes = (bench.scaled(concepts), names and bench.scaled(names))
    inputs = (encoder, *sizes, mentions(bench, 20_000))
    return bench.cached("random", inputs, lambda at: in_process(write_random_model, at, *inputs))


class Linking(NamedTuple):
    """One call of `Normalizer.link`, with its rate in mentions a second."""

    links: list[Link]
    rate: float
    peak_mb: float


def link(bench: Bench, model: Path, texts: Sequence[str], **options: Any) -> Linking:
    """Time `Normalizer.link` in a new process, after it has loaded and warmed up."""
    return in_process(_link, model, texts, {"device": bench.device, **options})


def _link(model: Path, texts: Sequence[str], options: dict[str, Any]) -> Linking:
    normalizer = Normalizer(model, **options)
    normalizer.link([f"warm up {number}" for number in range(32)])
    seconds, links = timed(normalizer.link, [Mention(text, "SignSymptomMention") for text in texts])
    return Linking(links, len(texts) / seconds, _peak_mb())


def same_answer(first: Link, second: Link) -> bool:
    """Whether two links have the same concepts, or are both CUI-less."""
    return {first.concept, *first.tied} == {second.concept, *second.tied}


def measured(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """The seconds that a call takes, and this process's peak MB after it."""
    return timed(work, *arguments)[0], _peak_mb()


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def annotate(
    bench: Bench, documents: Path, *options: object, cores: int = 1
) -> tuple[float, float]:
    """`annotate`'s seconds without its start, and its peak MB, with a model that costs no time."""
    model, summary = random_model(bench, bench.tiny_encoder, 1_000), bench.scratch / "summary.json"
    options = ("-o", bench.fresh("out"), "--model", model, "--summary", summary, *options)
    run = bench.command("annotate", documents, *options, *REWRITE_ALL, cores=cores)
    return json.loads(summary.read_bytes())["seconds"]["annotating"], run.peak_mb
