"""Makes the calls that ctakes-pbj makes, with files in place of its queues.

Usage: pbj_pipeline.py TYPESYSTEM INPUT OUTPUT [--mcn_model MODEL]
"""

import argparse
import sys
import warnings
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import cassis

from mcn_uima.pbj import McnAnnotator


def start(annotator, *arguments):
    parser = argparse.ArgumentParser()
    annotator.declare_params(SimpleNamespace(add_arg=parser.add_argument))
    annotator.init_params(parser.parse_args(map(str, arguments)))
    annotator.initialize()
    return annotator


def run(typesystem, source, target, *arguments):
    annotator = start(McnAnnotator(threshold=-1, existing="replace"), *arguments)
    with open(typesystem, "rb") as file, warnings.catch_warnings(action="ignore"):
        types = cassis.load_typesystem(file)
    Path(target).mkdir(parents=True)
    for path in sorted(Path(source).iterdir()):
        annotator.process(cassis.Cas())  # a bad document before each good one
        cas = cassis.load_cas_from_xmi(path.read_text("utf-8"), types)
        assert annotator.process(cas) is cas
        Path(target, path.name).write_text(cas.to_xmi(), "utf-8")
    annotator.collection_process_complete()


if __name__ == "__main__":
    print(version("dkpro-cassis"))
    run(*sys.argv[1:])
