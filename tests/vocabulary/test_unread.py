"""A terminology's file that `build` does not read is named for what it is."""

import pytest

from mcn_uima import McnError

XML = '<?xml version="1.0"?>\n<!DOCTYPE a SYSTEM "a.dtd">\n'


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("MRDEF.RRF", "C0015967|A1|AT1||MSH|A high temperature|N||\n", "a table of UMLS"),
        ("RXNSAT.RRF", "1|||1|AUI|1|||NDC|RXNORM|0001|N||\n", "a table of RxNorm"),
        ("cdb.dat", b"\x80\x04\x95", "MedCAT model pack"),
        ("map.tsv", "# curie_map:\n" * 30 + "subject_id\tpredicate_id\tobject_id\n", "SSSOM"),
        ("Part.csv", '"PartNumber","PartName"\n"LP1-1","Potassium"\n', "accessory file of LOINC"),
        ("DOMAIN.csv", "domain_id\tdomain_name\tdomain_concept_id\n", "a table of OMOP"),
        ("pcs.txt", "0016070 Bypass Cerebral Ventricle to Nasopharynx\n", "ICD-10-PCS"),
        ("CMS32_DESC_LONG_DX.txt", "0010  Cholera due to vibrio cholerae\n", "ICD-9-CM"),
        ("codes.txt", "3;N;X;01;A00;A00.-;A00;A00;Cholera\n", "the WHO's ICD-10"),
        ("index.xml", f"{XML}<ICD10CM.index><letter/></ICD10CM.index>", "an index of ICD-10-CM"),
        ("icd.xml", f'{XML}<ClaML version="2.0.0"></ClaML>', "ClaML"),
        ("desc.xml", f'{XML}<DescriptorRecordSet LanguageCode="eng">', "MeSH"),
        ("d.bin", "*NEWRECORD\nRECTYPE = D\nMH = Calcimycin\n", "MeSH"),
        ("terms.xml", "<terms>\n<term>Fever</term></terms>", "XML of a kind"),
        ("terms.json", '[{"id": 1, "name": "Fever"}]', "JSON of a kind"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else None,
)
def test_it_is_not_misread_as_a_table(read, name, content, what):
    with pytest.raises(McnError, match=f"{name}: is .*{what}"):
        read(content, name)


@pytest.mark.parametrize(
    "extra", ["map_to", "PartNumber", "predicate_id", "type_ids", "LOINC_NUM,LONG_COMMON_NAME"]
)
def test_a_sites_table_may_have_a_column_of_another_format(read, extra):
    [fever] = read(f"cui,name,synonyms,{extra}\nC0015967,Fever,Pyrexia,\n")
    assert fever.names == ("Fever", "Pyrexia")
