"""Recognizes the files of terminologies that `build` does not read, to say what to pass instead."""

import re

from mcn_uima.errors import McnError
from mcn_uima.files.other_formats import first_bytes, other_than_a_table
from mcn_uima.files.tables import Table
from mcn_uima.files.text_file import TextFile

_AS_TABLE = "Write its codes and names to a CSV file, under the headings `id` and `name`."
_BY_NAME = {
    r"(?!mr(conso|sty|cui|rel)\.)(mr|ambig)\w+\.rrf.*": (
        "is a table of UMLS that `build` has no use for. Pass the folder META."
    ),
    r"(?!rxn(conso|sty|rel)\.)rxn\w+\.rrf.*": (
        "is a table of RxNorm that `build` has no use for. Pass the folder rrf."
    ),
    r"(cdb|vocab)\.dat|medcat.*\.zip": (
        "is part of a MedCAT model pack, whose files only MedCAT can open. Pass the CSV file that "
        "its concept database was made from."
    ),
    r"icd10cm.*addenda.*": "lists a year's changes to ICD-10-CM. Pass the order file itself.",
}
_BY_HEADING = {
    "predicateid": (
        "is an SSSOM mapping, and no vocabulary. `train` and `evaluate` read it as labelled "
        "mentions, and `link --input` links its labels."
    ),
    "loincnumber|partnumber|answerlistid|mapto|pathtoroot": (
        "is an accessory file of LOINC. Pass LoincTable/Loinc.csv."
    ),
    "sourcecodedescription": (
        "is OMOP's source_to_concept_map. Pass the file that Usagi saves. Or delete the rows whose "
        "`target_concept_id` is 0, and rename that column `id` and `source_code_description` "
        "`synonyms`."
    ),
    "vocabularyreference|domainconceptid|conceptclassconceptid|reverserelationshipid"
    "|ingredientconceptid": (
        "is a table of OMOP that `build` has no use for. Pass the folder from Athena."
    ),
}
_XML = r"\s*(?:<[?!][^>]*+>\s*)*+<"
_BY_CONTENT = {
    r"id\teffectiveTime\tactive\tmoduleId\t": (
        "is a table of SNOMED CT's RF2 that is not read alone. Pass the release's folder or ZIP "
        "file, with the files' own names."
    ),
    r"(00001 001     0|0016070) [A-Z]": f"is ICD-10-PCS, which has procedures. {_AS_TABLE}",
    r"0010 +Cholera|0001 +Ther": f"is ICD-9-CM. {_AS_TABLE}",
    r"[345];[TN];[XS];[0-9]{2};": f"is the WHO's ICD-10, or a national edition of it. {_AS_TABLE}",
    rf"{_XML}ICD10CM\.(?!tabular)": "is an index of ICD-10-CM. Pass its tabular XML file.",
    rf"{_XML}ClaML\b": f"is a classification in ClaML, such as the WHO's ICD-10. {_AS_TABLE}",
    rf"{_XML}(Descriptor|Supplemental|Qualifier)RecordSet\b|\*NEWRECORD": (
        "is MeSH in NLM's own format. Build from UMLS with --source MSH."
    ),
    rf"{_XML}(?!ICD10CM\.tabular)(?<=<)[\w:.]+(\s+[\w:]+=|>\s*<)": (
        f"is XML of a kind that `build` does not read. {_AS_TABLE}"
    ),
    r'\s*(\[\s*)?\{\s*"': f"is JSON of a kind that `build` does not read. {_AS_TABLE}",
}


def refuse_unread(file: TextFile) -> None:
    """Raise an error that says what a file is, if it is of a known kind that no reader takes."""
    text = first_bytes(file.parts[0]).decode("utf-8-sig", "replace")
    by_name = (what for name, what in _BY_NAME.items() if re.fullmatch(name, file.name))
    by_content = (what for start, what in _BY_CONTENT.items() if re.match(start, text, re.I))
    if what := next(by_name, None) or other_than_a_table(file.parts[0]) or next(by_content, None):
        raise McnError(what)


def refuse_unread_table(file: TextFile) -> None:
    """Do the same by a table's headings. A site's own table may have them beside its names."""
    for headings, what in _BY_HEADING.items():
        if Table.find(file, set(headings.split("|")).intersection):
            raise McnError(what)
