"""`serve`, as one real process on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from helpers import (
    COUGH,
    FEVER,
    INFARCT,
    note,
    write,
)

TOKEN, NAME = "s3cret-token", "Zebediah"


@pytest.fixture(scope="module")
def choices(model, tmp_path_factory):
    table = tmp_path_factory.mktemp("site") / "overrides.tsv"
    table.write_text(f"text\tid\nhot\t{FEVER}\npain\t{FEVER}\n")
    return ["--model", str(model), "--overrides", str(table), "--threshold", "0.995"]


@pytest.fixture(scope="module")
def client(choices):
    """When the tests are done, the server must end cleanly, with no text or token in its log."""
    command = [sys.executable, "-m", "mcn_uima", "serve", *choices, "--cuiless", "clear"]
    with subprocess.Popen(
        [*command, "--port", "0", "--max-body", "1"],
        env=os.environ | {"MCN_UIMA_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            url = next(line for line in server.stdout if "Serving on" in line).split()[-1]
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.send_signal(signal.SIGINT)
        log = server.stdout.read()
    assert server.returncode == 0
    assert not any(word in log for word in (NAME, TOKEN, "Traceback", "A request failed")), log


def rounded(text):
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), abs=1e-4))


def test_it_listens_on_loopback(client):
    assert client.base_url.host == "127.0.0.1"


def test_concurrent_requests_get_the_command_lines_answers(client, cli, choices):
    texts = ["fever", "hot", "", "wobbly gait", "M\u00e9ni\u00e8re \U0001f912", NAME, "x" * 2_000]
    printed = {k: cli("link", *choices, "--json", "--top-k", k, *texts).stdout for k in (1, 5)}

    def ask(number):
        start, top_k = number % 8, (1, 5, 5)[number % 3]
        reply = client.post("/link", json={"texts": texts[start:], "top_k": top_k})
        assert reply.json()["links"] == list(map(rounded, printed[top_k].splitlines()[start:]))

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(ask, range(24)))


def test_a_text_is_read_in_its_class_and_document(client, cli, choices, tmp_path):
    write(tmp_path, {"note.txt": (document := "A heart attack (HA).")})
    context = ["--document", tmp_path / "note.txt", "--mention-class", "LabMention"]
    body = {"texts": ["HA", "fever"], "document": document, "mention_class": "LabMention"}
    links = client.post("/link", json=body).json()["links"]
    printed = cli("link", *choices, "--json", *context, "HA", "fever").stdout
    assert links == list(map(rounded, printed.splitlines()))
    assert links[0]["candidates"][0]["id"] == INFARCT


@pytest.mark.parametrize("text", ["heart attack", "parking", "hot", " "])
def test_xmi_comes_back_as_annotate_writes_it(client, cli, choices, tmp_path, text):
    write(tmp_path, {"a.xmi": note(text, COUGH)})
    cli("annotate", tmp_path / "a.xmi", "-o", tmp_path / "out", *choices, "--cuiless", "clear")
    reply = client.post("/annotate", content=note(text, COUGH))
    assert reply.headers["content-type"] == "application/xml"
    written = (tmp_path / "out/a.xmi").read_text()
    assert re.sub(r'score="[^"]*"', "", reply.text) == re.sub(r'score="[^"]*"', "", written)


@pytest.mark.parametrize(
    ("text", "status"), [("pyrexia", FEVER), ("parking", "CUI-less"), ("wobbly gait", "SITE:7")]
)
def test_the_papers_route(client, text, status):
    body = json.dumps({"entity_text": text, "ignored": 1})  # and no Content-Type
    assert client.post("/concept_norm/process", content=body).json() == {"statuses": [status]}


def test_the_model_route(client, cli, model):
    manifest = json.loads(cli("info", "--model", model, "--json").stdout)
    assert client.get("/model").json() == {"manifest": manifest, "threshold": 0.995}


def test_openapi_is_complete_and_no_page_needs_the_internet(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert " ".join(paths) == "/link /annotate /annotate-text /concept_norm/process /model /health"
    route = paths["/annotate"]["post"]
    bodies = route["requestBody"], route["responses"]["200"], route["responses"]["default"]
    kinds = [kind for body in bodies for kind in body["content"]]
    assert kinds == [*["application/xml", "application/json"] * 2, "application/json"]
    assert [client.get(page).status_code for page in ("/docs", "/redoc")] == [404, 404]


BAD = {
    "cut off": ("/link", f'{{"texts": ["{NAME}', 422, "not JSON"),
    "no body": ("/link", "", 422, "JSON object"),
    "a list": ("/link", f'["{NAME}"]', 422, "JSON object"),
    "one text": ("/link", f'{{"texts": "{NAME}"}}', 422, "texts: Input should be a valid list"),
    "a field": ("/link", f'{{"texts": [], "{NAME}": 1}}', 422, "unknown field"),
    "long": ("/link", json.dumps({"texts": ["", NAME.ljust(2_001)]}), 422, "texts.1: String"),
    "many": ("/link", json.dumps({"texts": [NAME] * 1_001}), 422, "at most 1000 items"),
    "top_k": ("/link", '{"texts": [], "top_k": 0}', 422, "top_k"),
    "NaN": ("/link", '{"texts": [], "top_k": NaN}', 422, "top_k"),
    "surrogate": ("/link", f'{{"texts": ["{NAME}\\ud800"]}}', 422, "unicode"),
    "surrogate field": ("/link", f'{{"texts": [], "{NAME}\\ud800": 1}}', 422, "JSON object"),
    "Latin-1": ("/link", b'{"texts": ["%s\xe9"]}' % NAME.encode(), 400, "parsing the body"),
    "nested": ("/link", "[" * 100_000, 400, "parsing the body"),
    "no entity": ("/concept_norm/process", f'{{"text": "{NAME}"}}', 422, "entity_text"),
    "long entity": ("/concept_norm/process", f'{{"entity_text": "{NAME * 251}"}}', 422, "2000"),
    "not XML": ("/annotate", NAME, 422, "The document is not XML"),
    "empty": ("/annotate", "", 422, "The document is empty"),
    "cut-off XMI": ("/annotate", note(NAME)[:-60], 422, "cut off"),
    "address": (f"/{NAME}?text={NAME}", "", 404, "Not Found"),
}


@pytest.mark.parametrize(("route", "body", "status", "cause"), BAD.values(), ids=BAD)
def test_bad_input_gets_its_cause_and_none_of_its_text(client, route, body, status, cause):
    reply = client.post(route, content=body)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]
    assert NAME not in reply.text


def test_a_lone_surrogate_in_the_document_is_harmless(client):
    body = json.dumps({"texts": ["HA"], "document": "\udc00 heart \ud800attack (HA)"})
    assert client.post("/link", content=body).json()["links"][0]["id"] == INFARCT


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("route", "body"), [("/link", b'{"texts": []}'), ("/annotate", note("x"))], ids=["json", "xmi"]
)
def test_the_body_limit(client, route, body, chunked):
    def post(size):
        data = body.ljust(size)
        return client.post(route, content=iter([data[:9], data[9:]]) if chunked else data)

    assert post(2**20).status_code == 200
    refused = post(2**20 + 1)
    assert refused.status_code == 413
    assert "--max-body" in refused.json()["detail"]


@pytest.mark.parametrize(
    "given", ["", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", b"Bearer \xe9"]
)
def test_all_but_health_needs_the_token(client, given):
    def status(method, route):
        return client.request(method, route, headers={"Authorization": given}).status_code

    assert {status("POST", r) for r in ("/link", "/annotate", "/concept_norm/process")} == {401}
    assert {status("GET", route) for route in ("/model", "/openapi.json")} == {401}
    assert status("GET", "/health") == 200


@pytest.mark.parametrize(("token", "cause"), [("", "is empty"), ("two words", "white space")])
def test_an_unusable_token_is_refused(cli, model, token, cause):
    assert cause in cli("serve", "--model", model, env={"MCN_UIMA_TOKEN": token}, status=2).stderr


def test_an_empty_host_is_refused(cli, model):
    assert "empty" in cli("serve", "--model", model, "--host", "", status=2).stderr


def test_a_port_in_use_is_named(cli, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = cli("serve", "--model", model, "--port", port, status=1).stderr
    assert "in use" in message
    assert str(port) in message


def test_without_the_extra_help_works_and_serve_says_how_to_install_it(model):
    code = (
        "import sys; sys.modules.update(fastapi=None, uvicorn=None, starlette=None, torch=None)\n"
        "import mcn_uima.pbj, mcn_uima.cli; mcn_uima.cli.main()"
    )
    command = [sys.executable, "-c", code, "serve"]
    assert "--max-queue" in subprocess.check_output([*command, "--help"], text=True)
    done = subprocess.run([*command, "--model", model], capture_output=True, text=True)
    assert done.returncode == 1
    assert 'pip install ".[serve]"' in done.stderr
