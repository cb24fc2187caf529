"""examples/java-annotator against a real server, in plain UIMA and in real cTAKES."""

import os
import signal
import socket
import subprocess
import sys
from xml.etree import ElementTree

import httpx
import pytest
from ctakes_tools import (
    DICTIONARY,
    NOTES,
    RUN_PIPER,
    classpath,
    ctakes_script,
    documented,
    fetch_jars,
    maven_lock,
    mentions,
    run,
    text_of,
    uima_jars,
)
from helpers import (
    ARRAY,
    COUGH,
    FEVER,
    ID,
    ROOT,
    UNKNOWN,
    concept,
    files,
    mention,
    note,
    sofa,
    view,
    write,
    xmi,
)

TOKEN, NAME = "s3cret-token", "Zebediah"


@pytest.fixture(scope="module")
def jar(missing):
    with maven_lock(missing):
        run(*documented("ctakes.md", "mvn -f").split(), "--batch-mode", cwd=ROOT)
    return ROOT / "examples/java-annotator/target/mcn-annotator.jar"


@pytest.fixture(scope="module")
def choices(model, tmp_path_factory):
    table = tmp_path_factory.mktemp("site") / "overrides.tsv"
    table.write_text(f"text\tid\nhot\t{FEVER}\npain\t{FEVER}\n")
    policy = ["--cuiless", "clear", "--nested", "keep"]
    return ["--model", model, "--overrides", table, "--threshold", "0.995", *policy]


@pytest.fixture(scope="module")
def server(jar, choices):
    """The address of a running server."""
    with subprocess.Popen(
        [sys.executable, "-m", "mcn_uima", "serve", *choices, "--port", "0", "--max-body", "1"],
        env=os.environ | {"MCN_UIMA_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield next(line for line in process.stdout if "Serving on" in line).split()[-1]
        finally:
            process.send_signal(signal.SIGINT)
        assert NAME not in process.stdout.read()


@pytest.fixture(scope="module", params=[2, 3], ids=["UIMA 2", "UIMA 3"])
def pipeline(request, missing, jar, server, tmp_path_factory):
    """Run documents through tests/java/RunPipeline.java, and return its rows."""
    classes = tmp_path_factory.mktemp("classes")
    paths = ["-cp", classpath(uima_jars(missing, request.param), jar, classes)]
    run("javac", *paths, "-d", classes, ROOT / "tests/java/RunPipeline.java")

    def process(documents, typesystem=ROOT / "typesystems/ctakes.xml", token=TOKEN):
        write(folder := tmp_path_factory.mktemp("notes"), documents)
        command = ["java", *paths, "RunPipeline", typesystem, server, *documents]
        environment = os.environ | {"MCN_UIMA_TOKEN": token}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert NAME not in done.stdout + done.stderr
        return [line.split("\t") for line in done.stdout.splitlines()]

    return process


def test_a_java_pipeline_gets_the_concepts_in_place(pipeline):
    spans = [(3, 8, 20), (9, 14, 20), (15, 22, 20), (23, 34, None), (35, 40, 21)]
    views = xmi(
        *(mention(10 + i, *span) for i, span in enumerate(spans)),
        mention(15, 0, 7, sofa=2),
        concept(20, COUGH),
        concept(21, UNKNOWN),
        sofa("\U0001f912 fever|cough parking wobbly gait fever"),
        sofa("pyrexia", 2, "second"),
        view("10 11 12 13 14"),
        view(15, 2),
        version="1.1",
    ).replace(b"|", b"&#12;")
    documents = {
        "long": note(NAME * 2**17),
        "nul": note("nul"),
        "views": views,
        "last": note("hot"),
    }
    long, nul, *rows = pipeline(documents)
    assert long[1] == nul[1] == "failed"
    assert "answered 413" in long[2]
    assert "--max-body" in long[2]
    assert "cannot be written as XML" in nul[2]
    assert rows == [
        ["views", "3", FEVER],
        ["views", "9", COUGH],
        ["views", "15"],
        ["views", "23", "SITE:7"],
        ["views", "35", UNKNOWN],
        ["views", "0", FEVER],
        ["last", "0", FEVER],
    ]


def test_a_java_pipeline_with_the_wrong_token_fails_with_the_cause(pipeline):
    [[_, outcome, cause]] = pipeline({"a": note("fever")}, token="wrong")
    assert outcome == "failed"
    assert "answered 401" in cause


def test_a_java_pipeline_on_real_ctakes_output(pipeline, server, shared):
    """The site's overrides change some of its mentions, and the others keep their concepts."""
    source = min((shared / "xmi/ctakes4").iterdir()).read_bytes()
    types = shared / "typesystems/ctakes-4.0.0.xml"
    headers = {"Authorization": f"Bearer {TOKEN}"}
    response = httpx.post(f"{server}/annotate", content=source, headers=headers, trust_env=False)
    reply = ElementTree.fromstring(response.content)
    cuis = {element.get(ID): element.get("cui") for element in reply}
    expected = [
        ["real", element.get("begin"), *map(cuis.get, element.get(ARRAY).split())]
        for element in reply
        if element.get(ARRAY)
    ]
    rows = pipeline({"real": source}, types)
    assert sorted(row for row in rows if row[2:]) == sorted(expected)
    assert 0 < sum(row[2:] == [FEVER] for row in rows) < len(expected)


def piper_line(url):
    return documented("ctakes.md", "add McnAnnotator").replace("http://127.0.0.1:8000", url)


@pytest.fixture(scope="module")
def site(missing, jar, server, tmp_path_factory):
    """A folder in which cTAKES 5 wrote each CAS before and after the annotator."""
    folder = tmp_path_factory.mktemp("site")
    writer = "add FileTreeXmiWriter SubDirectory="
    piper = f"load FindMentions\n{writer}before\n{piper_line(server)}{writer}ctakes5"
    write(folder, {"terms.bsv": DICTIONARY, "link.piper": piper})
    write(folder / "notes", NOTES)
    arguments = ["notes", "-o", ".", "--dictionary", "terms.bsv", "--piper", "link.piper"]
    ctakes_script(missing)(*arguments, cwd=folder, CLASSPATH=jar, MCN_UIMA_TOKEN=TOKEN)
    return folder


@pytest.fixture
def ctakes6(missing, jar, site):
    """Run the annotator in cTAKES 6, on the mentions that cTAKES 5 marked."""
    java = ["java", "-cp", classpath(fetch_jars(missing, "ctakes6"), jar), RUN_PIPER]

    def link(url, status=0):
        write(site, {"6.piper": f"reader XmiTreeReader\n{piper_line(url)}add FileTreeXmiWriter"})
        arguments = ["-p", "6.piper", "-i", "before", "-o", "ctakes6"]
        return run(*java, *arguments, status=status, cwd=site, MCN_UIMA_TOKEN=TOKEN)

    return link


def test_inside_ctakes_it_gives_what_annotate_gives(site, ctakes6, server, cli, choices):
    ctakes6(server)
    cli("annotate", site / "before", "-o", site / "expected", *choices)
    features = ("cui", "code", "codingScheme", "tui", "preferredText", "disambiguated")
    before, expected, *releases = (
        {name: (text_of(x), mentions(x, features)) for name, x in files(site / folder).items()}
        for folder in ("before", "expected", "ctakes5", "ctakes6")
    )
    assert releases == [expected, expected]
    assert expected != before
    assert {name.removesuffix(".xmi"): text for name, (text, _) in expected.items()} == NOTES


def test_a_server_that_is_down_stops_ctakes_with_the_cause(ctakes6):
    with socket.socket() as reserved:  # bound, but not listening
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        output = ctakes6(url, status=1)
    assert f"PiperFileRunner - mcn-uima cannot be reached at {url}" in output
