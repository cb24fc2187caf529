"""Real Spark, with executors in processes of their own."""

import gzip
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import (
    COUGH,
    FEVER,
    ROOT,
    UNKNOWN,
    cuis_of,
    note,
    read,
    same_rows,
    same_xmi,
    table_rows,
    write,
)
from internals import watch_encoder

NOTES = {
    "1.xmi": note("fever"),
    "2.xmi.gz": gzip.compress(note("pyrexia", COUGH)),
    "deep/3.xmi": note("parking", UNKNOWN),
    "4.xmi": note("heart attack"),
    "cut.xmi": note("Secret")[:-40],
}


@pytest.fixture(scope="module")
def environment(missing):
    found = importlib.util.find_spec("pyspark")
    if not (found and shutil.which("java")):
        missing("needs Java 17 or newer, and pyspark, from the extra `spark`")
    home = Path(found.origin).parent
    [scala] = home.glob("jars/scala-library-*.jar")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", ".".join(scala.name.split("-")[2].split(".")[:2]))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        yield home


@pytest.fixture(scope="module")
def spark(environment, tmp_path_factory):
    """Two executors, to each of which Spark gives a GPU that is only an address."""
    from pyspark.sql import SparkSession

    script = tmp_path_factory.mktemp("spark") / "gpus.sh"
    script.write_text('#!/bin/sh\necho \'{"name": "gpu", "addresses": ["6", "7"]}\'\n')
    script.chmod(0o755)
    settings = {
        "spark.ui.enabled": False,
        "spark.worker.resource.gpu.discoveryScript": str(script),
        **{f"spark.{part}.resource.gpu.amount": 1 for part in ("worker", "executor", "task")},
    }
    session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
    with session.getOrCreate() as started:
        yield started


def frame(spark, notes):
    rows = spark.sparkContext.parallelize(list(notes.items()), 6)
    return spark.createDataFrame(rows, "path string, content binary")


def test_results_equal_the_command_lines_and_a_bad_document_fails_alone(
    spark, cli, model, tmp_path
):
    from mcn_uima.spark import annotate

    write(tmp_path / "in", NOTES)
    table, options = tmp_path / "t.jsonl", ("--existing", "replace", "--with-text", "--table")
    cli(
        "annotate",
        tmp_path / "in",
        "-o",
        tmp_path / "out",
        "--model",
        model,
        *options,
        table,
        status=3,
    )

    notes = NOTES | {"null.xmi": None, "big.xmi.gz": gzip.compress(b" " * 2**21)}
    chosen = {"existing": "replace", "with_text": True, "max_document_mib": 1, "device": "cpu"}
    results = {row.path: row for row in annotate(frame(spark, notes), model, **chosen).collect()}

    errors = {path: row.error[:10] for path, row in results.items() if row.error}
    assert errors == {"cut.xmi": "is cut off", "null.xmi": "is empty.", "big.xmi.gz": "has more t"}
    assert all(results[path].xmi is results[path].mentions is None for path in errors)
    good = sorted(results.keys() - errors.keys())
    assert len(good) == 4
    for path in good:
        assert same_xmi(bytes(results[path].xmi), read(tmp_path / "out" / path))
    rows = [mention.asDict(True) for path in good for mention in results[path].mentions]
    assert same_rows(rows, table_rows(table))


def test_a_column_of_text_holds_plain_notes(spark, model):
    from mcn_uima.spark import annotate

    notes = spark.createDataFrame([("7", "No pyrexia.")], "path string, content string")
    with pytest.raises(ValueError, match="find=True"):
        annotate(notes, model)
    [row] = annotate(notes.coalesce(1), model, find=True, device="cpu").collect()
    [found] = row.mentions
    assert (found.cui, found.negated, found.found) == (FEVER, True, True)
    assert cuis_of(bytes(row.xmi), found.mention_id) == [FEVER]


def test_a_worker_loads_the_model_once_for_all_its_tasks(environment, model, monkeypatch):
    """In this process, since Spark gives a task to any of an executor's Python workers."""
    import pyarrow

    from mcn_uima import spark

    encoded = []
    watch_encoder(monkeypatch, lambda texts, _: encoded.extend(texts))
    monkeypatch.setattr(spark, "_loaded", {})
    rows = pyarrow.record_batch({"path": ["1.xmi"], "content": [note("fever")]})
    for _ in range(2):
        task = spark._Task(spark.RunSettings(model=model), False, 2**20, "cpu")
        [annotated] = task([rows])
        assert cuis_of(annotated["xmi"][0].as_py()) == [FEVER]
    assert encoded == ["fever"]


def test_a_task_takes_the_gpu_that_spark_assigns(spark, model):
    from mcn_uima.spark import annotate

    with pytest.raises(Exception, match=r"There is no device cuda:[67]"):
        annotate(frame(spark, {"1.xmi": note("fever")}), model).collect()


@pytest.mark.parametrize(
    ("resources", "visible", "device"),
    [({}, "", "cpu"), ({"gpu": ["3"]}, "", "cuda:3"), ({"gpu": ["3"]}, "2,3", "cuda:1")],
)
def test_a_gpus_address_counts_among_the_visible(
    environment, monkeypatch, resources, visible, device
):
    from mcn_uima import spark

    own = {name: SimpleNamespace(addresses=addresses) for name, addresses in resources.items()}
    monkeypatch.setattr(spark.TaskContext, "get", lambda: SimpleNamespace(resources=lambda: own))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert spark._assigned_device() == device


def test_wrong_arguments_are_refused_on_the_driver(spark, model):
    from mcn_uima.spark import annotate

    with pytest.raises(ValueError, match="binary or string column `xmi`"):
        annotate(frame(spark, NOTES), model, content_column="xmi")
    with pytest.raises(ValueError, match="--concept-feature needs"):
        annotate(frame(spark, NOTES), model, concept_feature="cui")


def test_the_example_runs_under_spark_submit(environment, model, tmp_path):
    import pyarrow.parquet as pq

    write(tmp_path / "in", NOTES)
    command = [
        environment / "bin/spark-submit",
        "--master",
        "local[1]",
        "-c",
        "spark.ui.enabled=false",
    ]
    command += [ROOT / "examples/spark_annotate.py", "in", "out", model]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr[-3000:] + done.stdout[-3000:]
    assert "Secret" not in done.stdout + done.stderr
    documents = pq.read_table(tmp_path / "out/documents").to_pylist()
    assert {Path(row["path"]).name: cuis_of(row["xmi"]) for row in documents}["2.xmi.gz"] == [FEVER]
    tables = (tmp_path / "out/mentions").glob("*.parquet")
    texts = sorted(row["text"] for table in tables for row in table_rows(table))
    assert texts == ["fever", "heart attack", "parking", "pyrexia"]
