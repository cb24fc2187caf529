"""A small vocabulary, and ways to write input and read output that share no code with the product.

Only `build` and `golds` reach into the package, to make what no file can spell. See internals.py.
"""

import csv
import gzip
import hashlib
import json
import random
import re
import sqlite3
import string
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import pytest
from click.testing import CliRunner

from mcn_uima import Concept, Mention
from mcn_uima.cli import main
from mcn_uima.corpora.labelled import Gold, GoldKind, LabelledMention
from mcn_uima.device import choose_device
from mcn_uima.training.build import build_model
from mcn_uima.training.settings import BuildConfig
from mcn_uima.vocabulary import Vocabulary

ROOT = Path(__file__).resolve().parent.parent
RELEASED = ROOT / "tests/released"
STARTER_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CTAKES = "http:///org/apache/ctakes/typesystem/type/"
ID = "{http://www.omg.org/XMI}id"
ARRAY = "ontologyConceptArr"
ANNOTATION, STRING = "uima.tcas.Annotation", "uima.cas.String"

FEVER, COUGH, INFARCT, OLD_INFARCT = "C0015967", "C0010200", "C0027051", "C0155626"
UNKNOWN = "C9999999"
CONCEPTS = [
    Concept(id=COUGH, name="Cough"),
    Concept(id=FEVER, name="Fever", synonyms=("pyrexia", "high temperature"), tuis=("T184",)),
    Concept(
        id=INFARCT,
        name='Myocardial infarction <"MI" & co>',
        synonyms=("heart attack",),
        tuis=("T047", "T046"),
        codes=(("SNOMEDCT_US", "22298006"), ("MSH", "D009203")),
        alternate_ids=(OLD_INFARCT,),
    ),
    Concept(id="C565588", name="blistering"),
    Concept(id="SITE:7", name="wobbly gait"),
]


def words(count, seed):
    rng = random.Random(seed)
    return [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 14))) for _ in range(count)
    ]


def random_concepts(count):
    names = (words(1 + i % 4, seed=i) for i in range(count))
    return [Concept(id=f"C{i:07}", name=n[0], synonyms=tuple(n[1:])) for i, n in enumerate(names)]


def run_command(*arguments, status=0, **options):
    """Run `mcn-uima` in this process, and check its exit status."""
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def build(concepts, folder, encoder, device="cpu", **recipe):
    recipe = BuildConfig(encoder=str(encoder), **recipe)
    build_model(Vocabulary(concepts, ()), folder, recipe, choose_device(device))
    return folder


def golds(*rows):
    """Each row is a text and its gold positions, with None for CUI-less."""

    def gold(text, *concept_indices):
        labelled = LabelledMention(Mention(text), (), "gold.csv", "line 1")
        if concept_indices == (None,):
            return Gold(labelled, GoldKind.CUILESS)
        return Gold(
            labelled,
            GoldKind.CONCEPT if len(concept_indices) == 1 else GoldKind.SEVERAL,
            concept_indices,
        )

    return [gold(*row) for row in rows]


def atom(cui, text, sab="SNOMEDCT_US", code="1", *, rank="S|VO|N", lat="ENG", suppress="N"):
    """A row of MRCONSO.RRF. `rank` is TS, STT and ISPREF."""
    ts, stt, ispref = rank.split("|")
    return f"{cui}|{lat}|{ts}|L1|{stt}|S1|{ispref}|A1||||{sab}|PT|{code}|{text}|0|{suppress}||\n"


def element(tag, **features):
    pairs = (f"{'xmi:id' if k == 'id' else k}={quoteattr(str(v))}" for k, v in features.items())
    return f"<{tag} {' '.join(pairs)}/>"


def mention(id, begin, end, concepts=None, tag="textsem:SignSymptomMention", sofa=1):
    held = {} if concepts is None else {ARRAY: concepts}
    return element(tag, id=id, sofa=sofa, begin=begin, end=end, **held)


def concept(id, cui, **features):
    return element("refsem:UmlsConcept", id=id, cui=cui, **features)


def sofa(text, id=1, name="_InitialView"):
    return element("cas:Sofa", id=id, sofaNum=id, sofaID=name, mimeType="text", sofaString=text)


def view(members, sofa=1):
    return element("cas:View", sofa=sofa, members=members)


def xmi(*parts, version="1.0"):
    return (
        f'<?xml version="{version}" encoding="UTF-8"?><xmi:XMI xmlns:xmi="http://www.omg.org/XMI" '
        f'xmlns:cas="http:///uima/cas.ecore" xmlns:textsem="{CTAKES}textsem.ecore" '
        f'xmlns:refsem="{CTAKES}refsem.ecore" xmlns:site="http:///org/site.ecore" '
        f'xmlns:clamp="http:///edu/uth/clamp/nlp/typesystem.ecore" '
        f'xmi:version="2.0"><cas:NULL xmi:id="0"/>{"".join(parts)}</xmi:XMI>'
    ).encode()


def note(text, *cuis, tag="textsem:SignSymptomMention"):
    """A document whose whole text is mention 10, which holds these CUIs."""
    held = [concept(20 + i, cui, code=f"code{i}", tui="T000") for i, cui in enumerate(cuis)]
    ids = " ".join(str(20 + i) for i in range(len(cuis))) or None
    return xmi(mention(10, 0, len(text), ids, tag), *held, sofa(text), view("10"))


def marked(tag, text, **features):
    """A document whose whole text is annotation 10."""
    return xmi(
        element(tag, id=10, sofa=1, begin=0, end=len(text), **features), sofa(text), view(10)
    )


def descriptor(types, imports="", name=""):
    """`types` maps a name to its supertype and its features' ranges."""

    def described(name, supertype, features):
        listed = "".join(
            f"<featureDescription><name>{feature}</name><rangeTypeName>{kind}</rangeTypeName>"
            "</featureDescription>"
            for feature, kind in features.items()
        )
        return (
            f"<typeDescription><name>{name}</name><supertypeName>{supertype}</supertypeName>"
            f"<features>{listed}</features></typeDescription>"
        )

    return (
        '<typeSystemDescription xmlns="http://uima.apache.org/resourceSpecifier">'
        f"<name>{name}</name><imports>{imports}</imports>"
        f"<types>{''.join(described(name, *rest) for name, rest in types.items())}</types>"
        "</typeSystemDescription>"
    )


def features_of(data, id=10):
    """An element's features, without its id and span."""
    [found] = (e for e in ElementTree.fromstring(data) if e.get(ID) == str(id))
    return {k: v for k, v in found.items() if k not in (ID, "sofa", "begin", "end")}


def without(data, *features, package=None):
    """Each element as expat reads it, less these features and the types of this package."""
    return [
        (e.tag, {k: v for k, v in e.items() if k not in features}, e.text, len(e))
        for e in ElementTree.fromstring(data)
        if not (package and package in e.tag)
    ]


def read(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def put(files):
    write(Path(), files)


def files(folder):
    """All but the resume state."""
    own = (p for p in folder.rglob("*") if p.is_file() and ".mcn-uima" not in p.parts)
    return {str(p.relative_to(folder)): p.read_bytes() for p in own}


def manifest_of(model):
    return json.loads(Path(model, "manifest.json").read_bytes())


def model_id(model):
    return re.search(r"(?m)^Id: +(\w+)$", run_command("info", "--model", model).stdout)[1]


def stored_concepts(model):
    """A model's concepts as dictionaries, in the order of its rows."""
    uri = f"{Path(model, 'concepts.sqlite').resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        records = database.execute("SELECT record FROM concepts ORDER BY position")
        return [json.loads(record) for [record] in records]


def table_rows(path):
    """The rows of a mention table, in any of its formats."""
    path = Path(path)
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq  # which a GPU host may lack

        return pq.read_table(path).to_pylist()
    with path.open(newline="", encoding="utf-8") as file:
        if path.suffix.lower() != ".csv":
            return list(map(json.loads, file))
        rows = csv.DictReader(file)
        return [{name: _value(name, cell) for name, cell in row.items()} for row in rows]


_JSON_COLUMNS = {
    *("begin", "end", "negated", "uncertain", "conditional", "generic", "history"),
    *("tuis", "codes", "similarity", "probability", "runners_up"),
    *("concepts_before", "codes_before", "concepts_after", "codes_after"),
}


def _value(column, cell):
    return json.loads(cell) if cell and column in _JSON_COLUMNS else cell or None


def occurrence_key(text, begin, end):
    """What the review page writes in a row of overrides that is for one mention."""
    return f"note-{hashlib.sha256(text.encode()).hexdigest()[:16]}:{begin}-{end}"


def same_rows(rows, others):
    """Equal but for rounding, which the batch may change."""
    return _same_text(json.dumps(rows), json.dumps(others))


def same_xmi(data, other):
    return _same_text(data.decode(), other.decode())


def _same_text(*texts):
    one, other = (re.split(r"([0-9]+\.[0-9]+|[0-9.]+e-[0-9]+)", text) for text in texts)
    numbers = [list(map(float, parts[1::2])) for parts in (one, other)]
    return one[::2] == other[::2] and numbers[0] == pytest.approx(numbers[1], abs=1e-4)


def concepts_of(data, id=10):
    """The features of a mention's concepts, each with its `type`."""
    by_id = {e.get(ID): e for e in ElementTree.fromstring(data)}
    held = (by_id[ref] for ref in by_id[str(id)].get(ARRAY, "").split())
    return [
        {"type": e.tag.rpartition("}")[2]} | {k: v for k, v in e.items() if k != ID} for e in held
    ]


def cuis_of(data, id=10):
    return sorted({held.get("cui") or held["code"] for held in concepts_of(data, id)})


def assert_only_concepts_changed(before, after, edited):
    """Compare two documents with expat. `edited` has the ids of the mentions that may change."""

    def parse(data):
        builder = ElementTree.TreeBuilder(insert_comments=True, insert_pis=True)
        return ElementTree.fromstring(data, ElementTree.XMLParser(target=builder))

    def shape(node):
        skip = ARRAY if node.get(ID) in edited else None
        children = [(shape(child), child.tail) for child in node if child.tag != skip]
        return node.tag, {k: v for k, v in node.items() if k != skip}, node.text, children

    old, new = parse(before), parse(after)
    assert (old.tag, old.attrib, old.text) == (new.tag, new.attrib, new.text)
    old_ids, new_ids = ({e.get(ID) for e in root} for root in (old, new))
    both = old_ids & new_ids
    kept = [
        [(shape(e), (e.tail or "").strip()) for e in root if e.get(ID) in both]
        for root in (old, new)
    ]
    assert kept[0] == kept[1]

    added = [e for e in new if e.get(ID) not in old_ids]
    gone = [e for e in old if e.get(ID) not in new_ids]
    assert all(e.tag.startswith(f"{{{CTAKES}refsem") and "Concept" in e.tag for e in added + gone)
    assert len({e.get(ID) for e in added}) == len(added)
    pointers = (ARRAY, "ontologyConcept", "members", "elements")
    referred = {ref for e in new for name in pointers for ref in e.get(name, "").split()}
    assert referred >= {e.get(ID) for e in added}
    assert referred.isdisjoint(e.get(ID) for e in gone)
