"""Runs real cTAKES for the tests, and reads its XMI with no code of the product's."""

import os
import re
import shutil
import subprocess
import zlib
from xml.etree import ElementTree

from filelock import FileLock
from helpers import ARRAY, COUGH, FEVER, ID, ROOT, UNKNOWN

TARGET = ROOT / "tests/java/target"
RUN_PIPER = "org.apache.ctakes.core.pipeline.PiperFileRunner"

NOTES = {
    "p1/note.txt": "Müller has fever \U0001f912 and a cough.\r\n"
    "No heart attack, but a wobbly gait and parking.\r\n",
    # So many characters of three bytes that some lie on any boundary of 1,024 bytes.
    "p2/note.txt": "€ " * 1000 + "Sjögren syndrome with pyrexia.\n",
}
DICTIONARY = "".join(
    f"{cui}|T184|{name}\n"
    for cui, names in {
        FEVER: ("cough", "heart attack", "wobbly gait", "parking", "pyrexia"),
        COUGH: ("fever",),
        UNKNOWN: ("Sjögren syndrome",),
    }.items()
    for name in names
)
"""Only "pyrexia" has its right concept here, which leaves the tiny model some to correct."""


def run(*command, status=0, cwd=None, **environment):
    """Run a command, and return all that it printed."""
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def maven_lock(missing):
    """Maven's local repository is not safe for two runs at once."""
    if not (shutil.which("javac") and shutil.which("mvn")):
        missing("needs a JDK and Maven")
    TARGET.mkdir(exist_ok=True)
    return FileLock(TARGET / "lock")


def ctakes_script(missing):
    """A function that runs scripts/ctakes, which by then has fetched its jars."""
    script = ROOT / "scripts/ctakes"
    with maven_lock(missing):
        run(script, "--help")
    return lambda *arguments, **options: run(script, *arguments, **options)


def ctakes5_jars():
    """The class path that scripts/ctakes last fetched."""
    builds = (ROOT / "scripts/ctakes-runner/target").glob("*/lib")
    return max(builds, key=os.path.getmtime) / "*"


def fetch_jars(missing, profile):
    """The class path of a profile in tests/java/pom.xml."""
    pom = ROOT / "tests/java/pom.xml"
    folder = TARGET / f"{profile}-{zlib.crc32(pom.read_bytes())}"
    with maven_lock(missing):
        if not (folder / "complete").exists():
            goal = "dependency:copy-dependencies"
            run("mvn", "-B", "-q", "-f", pom, "-P", profile, goal, f"-DoutputDirectory={folder}")
            (folder / "complete").touch()
    return folder / "*"


def uima_jars(missing, version):
    """The class path of UIMA alone, as cTAKES 5 or cTAKES 6 has it."""
    if version == 2:
        ctakes_script(missing)
    folder = (ctakes5_jars() if version == 2 else fetch_jars(missing, "ctakes6")).parent
    names = ("uimaj-core", "slf4j-api", "byte-buddy")
    return classpath(*(jar for jar in folder.iterdir() if jar.name.startswith(names)))


def classpath(*parts):
    return os.pathsep.join(map(str, parts))


def documented(page, words):
    """The one code block of a guide that holds these words."""
    text = (ROOT / "docs/guides" / page).read_text("utf-8")
    blocks = re.findall(r"^ *```\w*\n(.*?)^ *```", text, re.S | re.M)
    [block] = (block for block in blocks if words in block)
    return block


def text_of(data):
    [sofa] = ElementTree.fromstring(data).iterfind("{*}Sofa")
    return sofa.get("sofaString")


def annotations(data):
    """Each annotation's type, text and features, in the order of the text."""
    units = text_of(data).encode("utf-16-le")
    spanned = [e for e in ElementTree.fromstring(data) if e.get("end")]
    return [
        (
            e.tag.rpartition("}")[2],
            units[2 * int(e.get("begin")) : 2 * int(e.get("end"))].decode("utf-16-le", "replace"),
            e.attrib,
        )
        for e in sorted(spanned, key=lambda e: (int(e.get("begin")), int(e.get("end")), e.tag))
    ]


def mentions(data, features=("cui", "code", "codingScheme", "tui", "preferredText")):
    """Each mention's type and text, and these features of its concepts."""
    by_id = {e.get(ID): e for e in ElementTree.fromstring(data)}
    return [
        (kind, text, sorted(tuple(by_id[ref].get(f, "") for f in features) for ref in references))
        for kind, text, attributes in annotations(data)
        if (references := attributes.get(ARRAY, "").split())
    ]
