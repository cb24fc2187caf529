"""The recipes of docs/guides/bridge.md, with cTAKES's own Python bridge and a broker."""

import importlib.util
import os
import re
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
from ctakes_tools import (
    DICTIONARY,
    NOTES,
    classpath,
    ctakes5_jars,
    ctakes_script,
    documented,
    fetch_jars,
    mentions,
    run,
    text_of,
)
from helpers import FEVER, ROOT, UNKNOWN, cuis_of, note, write

STOP = "Apache cTAKES PBJ Stop Message."


@pytest.fixture(scope="module")
def jars(missing):
    if not importlib.util.find_spec("stomp"):
        missing("needs: pip install stomp.py")
    return fetch_jars(missing, "bridge")


@pytest.fixture(scope="module")
def home(jars, tmp_path_factory):
    """A folder with cTAKES's resources, as its home folder has them."""
    folder = tmp_path_factory.mktemp("home")
    [jar] = jars.parent.glob("ctakes-user-resources*")
    with zipfile.ZipFile(jar) as archive:
        archive.extractall(folder / "resources")
    return folder


@pytest.fixture(scope="module")
def python_path(home):
    source = home / "resources/org/apache/ctakes/pbj/ctakes_pbj_py/src"
    return classpath(source, ROOT, os.environ.get("PYTHONPATH", ROOT))


@pytest.fixture(scope="module")
def port(jars, tmp_path_factory):
    command = ["java", "-cp", jars, ROOT / "tests/java/Broker.java"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("broker"), **pipes) as broker:
        yield int(broker.stdout.readline())


def address(port):
    return [
        word
        for way in ("receive", "send")
        for word in (f"--{way}_host", "127.0.0.1", f"--{way}_port", str(port))
    ]


@pytest.fixture
def exchange(home, python_path, port, request):
    """Send messages to a Python pipeline. Return its replies, up to the stop, and its output."""
    import stomp

    def send(messages, *arguments, status=0):
        inbox, outbox = f"{request.node.name}.in", f"{request.node.name}.out"
        replies = SimpleQueue()
        client = stomp.Connection12([("127.0.0.1", port)])
        client.set_listener("", SimpleNamespace(on_message=lambda frame: replies.put(frame.body)))
        client.connect(wait=True)
        client.subscribe(outbox, id="1", headers={"subscription-type": "ANYCAST"})
        for message in messages:
            client.send(inbox, message, headers={"destination-type": "ANYCAST"})
        queues = ["--receive_queue", inbox, "--send_queue", outbox, *address(port)]
        output = run(
            sys.executable, *arguments, *queues, status=status, cwd=home, PYTHONPATH=python_path
        )
        received = list(iter(lambda: replies.get(timeout=60), STOP))
        client.disconnect()
        return received, output

    return send


def test_the_piper_file_gives_what_annotate_would(
    missing, jars, home, python_path, port, model, normalizer
):
    ctakes = ctakes_script(missing)
    stand_in = ROOT / "tests/java/BridgeRoundTrip.java"
    run("javac", "-proc:none", "-cp", classpath(ctakes5_jars(), jars), "-d", home, stand_in)
    piper = documented("bridge.md", "load PbjStarter")
    for written, here in {
        "load PbjStarter": f'set VirtualEnv="{Path(sys.executable).parent.parent}"',
        "/models/site": " ".join([str(model), *address(port)]),
        "add PbjJmsSender (.*) SendStop=yes\nadd PbjReceiverAE": (
            f"add FileTreeXmiWriter SubDirectory=sent\nadd BridgeRoundTrip Port={port} \\1"
        ),
        "add ArtemisStopper": "",
    }.items():
        piper, count = re.subn(written, here, piper)
        assert count == 1
    write(home, {"link.piper": piper, "terms.bsv": DICTIONARY})
    write(home / "notes", NOTES)

    arguments = ["notes", "-o", "linked", "--dictionary", "terms.bsv", "--piper", "link.piper"]
    ctakes(*arguments, cwd=home, CLASSPATH=classpath(jars, home), PYTHONPATH=python_path)

    for name, text in NOTES.items():
        sent, linked = ((home / f"linked/{way}/{name}.xmi").read_bytes() for way in ("sent", ""))
        assert text_of(linked) == text
        assert mentions(linked) == mentions(normalizer.annotate_xmi(sent).xmi)
        assert b'partOfSpeech="NN"' in linked
    log = (home / "link.log").read_text()
    assert re.search("Documents: 2 annotated, 0 failed. Mentions: [0-9]+ changed", log)


def test_the_script_sets_options(exchange, model, tmp_path):
    write(tmp_path, {"link.py": documented("bridge.md", "run_pipeline(")})
    messages = [note("fever", UNKNOWN).decode(), STOP]
    [reply], _ = exchange(messages, tmp_path / "link.py", "--mcn_model", model)
    assert cuis_of(reply) == [FEVER]


def test_a_model_that_cannot_load_stops_ctakes(exchange):
    replies, output = exchange([], "-m", "mcn_uima.pbj", "--mcn_model", "nowhere", status=1)
    assert replies == []
    assert re.search("^Error: .*nowhere", output, re.M)


def test_a_cas_that_the_bridge_cannot_read_stops_ctakes(exchange, model):
    messages = [note("fever").decode(), note("Zebediah", tag="site:Unknown").decode()]
    [reply], output = exchange(messages, "-m", "mcn_uima.pbj", "--mcn_model", model, status=1)
    assert cuis_of(reply) == [FEVER]
    assert "Error: TypeNotFoundError at " in output
    assert "Zebediah" not in output


def test_a_broker_that_is_down_is_named(home, python_path, model):
    with socket.socket() as reserved:  # bound, but not listening
        reserved.bind(("127.0.0.1", 0))
        command = ["-m", "mcn_uima.pbj", "--receive_queue", "in", "--mcn_model", model]
        command += address(reserved.getsockname()[1])
        output = run(sys.executable, *command, status=1, cwd=home, PYTHONPATH=python_path)
    assert "Error: The broker cannot be reached." in output
