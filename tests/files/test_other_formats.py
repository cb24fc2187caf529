"""A format that mcn-uima does not read is refused by its name, with a way out. Usagi is read."""

import gzip
import io
import zipfile

import pytest
from helpers import note, put

from mcn_uima import McnError


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    return buffer.getvalue()


XML, OWL = '<?xml version="1.0"?>\n', "http://www.w3.org/2002/07/owl#"
RDF = f'{XML}<rdf:RDF xmlns:rdf="r" xmlns:owl="{OWL}"><owl:Class/></rdf:RDF>'
FORMATS = {
    "terms.xlsx": (zipped("[Content_Types].xml", "xl/workbook.xml"), "Excel workbook", "CSV UTF-8"),
    "renamed.csv": (zipped("xl/workbook.xml"), "Excel workbook", "CSV UTF-8"),
    "terms.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", ".xls", "CSV UTF-8"),
    "project.zip": (zipped("source/a.txt", "exportedproject.json"), "INCEpTION", "`curation`"),
    "umls-full.zip": (zipped("2025AA-full/2025aa-1-meta.nlm"), "UMLS download", "Unzip"),
    "2025aa-1-meta.nlm": (zipped("2025AA/META/MRCONSO.RRF.aa.gz"), "UMLS download", "META"),
    "other.zip": (zipped("CONCEPT.csv"), "ZIP archive", "Unzip"),
    "cut.zip": (zipped("a.csv")[:40], "cut off", "again"),
    "hp.owl": (RDF, "OWL ontology", "robot convert"),
    "hp.owl.gz": (gzip.compress(RDF.encode()), "OWL ontology", "robot convert"),
    "hp.ttl": (f"@prefix : <x#> .\n@prefix owl: <{OWL}> .\n", "OWL ontology", ".obo"),
    "hp.ofn": (f"Prefix(:=<x#>)\nPrefix(owl:=<{OWL}>)\n", "OWL ontology", ".obo"),
    "hp.json": ('\ufeff{\n  "graphs" : [ {"nodes": []} ]}', "OBO Graphs", ".obo"),
    "codes.json": ('{"id": "a", "resourceType": "CodeSystem"}', "FHIR CodeSystem", "`display`"),
    "codes.xml": (f'{XML}<CodeSystem xmlns="http://hl7.org/fhir"/>', "FHIR CodeSystem", "CSV"),
    "set.json": ('{"resourceType": "ValueSet", "expansion": {}}', "FHIR ValueSet", "`display`"),
    "set.xml": (f'{XML}<ValueSet xmlns="http://hl7.org/fhir"/>', "FHIR ValueSet", "CSV"),
    "cdr.xml": (f'{XML}<!DOCTYPE collection SYSTEM "BioC.dtd"><collection/>', "BioC", "PubTator"),
    "bare.xml": ("<collection>\n<source/></collection>", "BioC", "PubTator"),
    "cdr.json": ('{"source": "", "documents": [{"id": "1", "passages": []}]}', "BioC", "brat"),
    "legacy.json": ('{"_context": {"_types": {}}, "_views": {}}', "legacy JSON", "XMI"),
}
COMMANDS = [
    "build {} -o new",
    "build {} -o new --format table",
    "evaluate {} --model {model}",
    "annotate {} -o out --model {model}",
    "compare {} note.xmi",
    "link --input {} --column text -o out.csv --model {model}",
    "link fever --overrides {} --model {model}",
]


@pytest.mark.parametrize("name", FORMATS)
def test_every_command_names_the_format_and_the_way_out(cli, model, scratch, name):
    content, format_, way_out = FORMATS[name]
    put({name: content, "note.xmi": note("fever")})
    for command in COMMANDS:
        status = 3 if command.startswith("annotate") else 1
        refusal = cli(*command.format(name, model=model).split(), status=status).stderr
        _, _, cause = refusal.partition(f"{name}: is ")
        assert format_ in cause, command
        assert way_out in cause, command


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        ("build in -o new", "2025aa-1-meta.nlm", "UMLS download"),
        ("build in -o new", "umls-full.zip", "UMLS download"),
        ("annotate in -o out --model {}", "project.zip", "INCEpTION project export"),
        ("annotate in -o out --model {}", "exportedproject.json", "secondary format"),
        ("evaluate in --model {}", "cdr.json", "BioC"),
        ("evaluate in --model {}", "exportedproject.json", "Pass its folder `curation`"),
    ],
)
def test_a_folder_with_nothing_to_read_is_explained(cli, model, scratch, command, name, message):
    put({f"in/{name}": FORMATS.get(name, ["{}"])[0], "in/README.txt": "Read me"})
    assert message in cli(*command.format(model).split(), status=1).stderr


@pytest.mark.parametrize(
    ("content", "format_"), [('{"%TYPES": {}}', "JSON CAS"), (note("fever"), "XMI")]
)
def test_a_document_is_no_vocabulary(read, content, format_):
    with pytest.raises(McnError, match=f"{format_}, which is a document for `annotate`"):
        read(content, "note.txt")


def test_a_table_that_only_mentions_a_format_is_read(read):
    assert (
        len(read(f'# From <{OWL}>\nid,name\n1,"<{OWL}Thing>"\n2,"""graphs"": ["\n', "a.csv")) == 2
    )


USAGI = """sourceCode,sourceName,mappingStatus,conceptId,conceptName,mappingType
1,high temp,APPROVED,437663,Fever,MAPS_TO
2,T up,APPROVED,437663,Fever,MAPS_TO
3,hacking,UNCHECKED,254761,Cough,MAPS_TO
4,see above,APPROVED,0,Unmapped,MAPS_TO
5,ditto,UNCHECKED,0,Unmapped,MAPS_TO
6,hot rash,APPROVED,437663,Fever,MAPS_TO
6,hot rash,APPROVED,140214,Eruption,MAPS_TO
7,test positive,APPROVED,9191,Positive,MAPS_TO_VALUE
"""


@pytest.mark.parametrize("text", [USAGI, USAGI.replace(",concept", ",targetConcept")])
def test_only_the_approved_rows_of_usagi_become_concepts(vocabulary, text):
    read = vocabulary({"usagi.csv": text})
    assert [(concept.id, concept.names, concept.codes) for concept in read.concepts] == [
        ("140214", ("Eruption",), (("OMOP", "140214"),)),
        ("437663", ("Fever", "high temp", "T up"), (("OMOP", "437663"),)),
    ]
    assert "(usagi): 8 rows read. Dropped: rows that are not APPROVED (2)," in read.report[0]
    assert "unmapped rows (1)" in read.report[0]


def test_a_usagi_export_with_nothing_approved_says_so(vocabulary):
    with pytest.raises(McnError, match=r"holds no concepts.*not APPROVED \(8\)"):
        vocabulary({"usagi.csv": USAGI.replace("APPROVED", "FLAGGED")})


def test_a_usagi_term_names_only_a_concept_that_means_the_same(vocabulary):
    kinds = ["EQUAL", "EQUIVALENT", "UNREVIEWED", "WIDER", "NARROWER", "INEXACT", "UNMATCHED"]
    table = (
        "sourceName,mappingStatus,equivalence,conceptId,conceptName,mappingType\n"
        "hx of stroke,APPROVED,EQUAL,1340204,History of event,MAPS_TO\n"
        ",APPROVED,EQUAL,254761,Cough,MAPS_TO\n"
        "hx of stroke,APPROVED,EQUAL,381316,Stroke,MAPS_TO_VALUE\n"
    ) + "".join(f"{kind} term,APPROVED,{kind},437663,Fever,MAPS_TO\n" for kind in kinds)
    read = vocabulary({"usagi.csv": table})
    assert [concept.names for concept in read.concepts] == [
        ("Fever", "EQUAL term", "EQUIVALENT term", "UNREVIEWED term")
    ]
    for count in ("10 rows read", "EQUIVALENT (4)", "an operator (2)", "no sourceName (1)"):
        assert count in read.report[0]


@pytest.mark.parametrize(
    ("column", "other"), [("sourceName", "label"), ("mappingStatus", "matchScore")]
)
def test_a_usagi_file_that_lost_a_column_is_no_plain_table(vocabulary, column, other):
    with pytest.raises(McnError, match=f"Usagi's file, but has no column `{column}`"):
        vocabulary({"usagi.csv": USAGI.replace(column, other)})


def test_a_source_to_concept_map_has_a_way_out_that_works(vocabulary):
    table = "source_code,source_code_description,target_concept_id\nA1,high temp,437663\n"
    with pytest.raises(McnError, match=r"source_to_concept_map\. .* rename"):
        vocabulary({"map.csv": table})
    table = table.replace("target_concept_id", "id").replace("source_code_description", "synonyms")
    [concept] = vocabulary({"map.csv": table}).concepts
    assert (concept.id, concept.name) == ("437663", "high temp")
