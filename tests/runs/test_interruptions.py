"""Real processes that are killed, stopped or out of room, and the runs that finish their work."""

import json
import multiprocessing
import os
import random
import signal
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import doomed
import pytest
from helpers import COUGH, files, note, put, same_rows, same_xmi, table_rows

TEXTS = ["fever", "cough", "heart attack", "parking", "wobbly gait"]
NOTES = {f"in/p{n % 3}/{n:02}.xmi": note(TEXTS[n % 5], *[COUGH] * (n % 2)) for n in range(24)}
RUN = "in -o out --table t.parquet --with-text --summary s.json"


@pytest.fixture
def start(model, scratch):
    """The processes are forked from one that has imported the libraries."""
    context, started = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(
        ["mcn_uima.cli", "mcn_uima.encoders.onnx_bert", "pyarrow.parquet", "pytest"]
    )

    def start(line, **fate):
        arguments = ["annotate", "--model", str(model), *line.split()]
        started.append(
            context.Process(target=doomed.run, args=(Path.cwd(), arguments), kwargs=fate)
        )
        started[-1].start()
        return started[-1]

    put(NOTES)
    yield start
    for process in started:
        process.kill()


@pytest.fixture
def finish(annotate):
    """Run again, and compare with a run that nothing disturbed."""

    def finish(line=RUN):
        annotate("in -o whole --table whole.parquet --with-text")
        whole = files(Path("whole"))
        assert_whole()
        annotate(line)
        done = files(Path("out"))
        assert done.keys() == whole.keys()
        assert all(same_xmi(done[name], whole[name]) for name in whole)
        assert same_rows(*(table_rows(name) for name in ("t.parquet", "whole.parquet")))
        assert not list(Path().rglob("*.tmp"))
        return json.loads(Path("s.json").read_text())["documents"]

    return finish


def assert_whole():
    assert all(
        path.read_bytes().rstrip().endswith(b"</xmi:XMI>") for path in Path("out").rglob("*.xmi")
    )


def status_of(process):
    process.join(60)
    return process.exitcode


def wait_until(condition):
    for _ in range(60_000):
        if found := condition():
            return found
        time.sleep(0.001)
    pytest.fail("it never happened")


def workers_of(process):
    return [
        int(pid)
        for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    ]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().split()[2]


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except OSError:
        return True


@pytest.fixture
def stuck(start):
    """A run that has written some documents, and now waits for one that never comes."""

    def run(options):
        os.remove(last := "in/p2/23.xmi")
        os.mkfifo(last)
        process = start(f"{RUN} {options}")

        def is_read():
            try:
                return os.open(last, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return None

        pipes.append(wait_until(is_read))
        # Python handles a signal that comes just before a read only when that read returns.
        wait_until(lambda: state_of(process.pid) == "S")
        os.remove(last)
        put({last: NOTES[last]})
        return process

    pipes = []
    yield run
    for pipe in pipes:
        os.close(pipe)


@pytest.mark.parametrize("seed", range(6))
def test_after_kill_9_at_any_moment_the_same_command_finishes(start, finish, annotate, seed):
    draw = random.Random(seed)
    if seed % 2:  # it is killed while it replaces an earlier run's output
        annotate(f"{RUN} --cuiless label --existing skip")
    for _ in range(3):
        process = start(f"{RUN} --workers 1", kill_at=draw.randrange(10, 130))
        assert status_of(process) == -signal.SIGKILL
        assert_whole()
    assert json.loads(Path("s.json").read_text())["status"] == "running"
    assert finish()["done_earlier"] > 0


def test_a_kill_at_each_moment_of_replacing_one_document(start, annotate):
    """With other options but the same bytes, so that the new record fits the old file too."""
    for moment in count():
        annotate("in/p0/00.xmi -o out --force")
        if status_of(start("in/p0/00.xmi -o out --cuiless clear", kill_at=moment)) == 0:
            break
        annotate("in/p0/00.xmi -o out --cuiless clear")
        assert list(files(Path("out"))) == ["00.xmi"]
    assert moment > 8


@pytest.mark.parametrize("written", random.Random(0).sample(range(1, 12), 2))
def test_workers_end_with_a_main_process_that_is_killed(start, finish, written):
    process = start(f"{RUN} --workers 2")
    workers = wait_until(lambda: len(found := workers_of(process)) == 2 and found)
    wait_until(lambda: len(list(Path("out").glob("p*/*.xmi"))) >= written)
    process.kill()
    wait_until(lambda: all(map(has_ended, workers)))
    assert finish()["done_earlier"] >= written


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_run_cleanly(stuck, finish, number, workers):
    process = stuck(f"--workers {workers}")
    children = workers_of(process)
    os.kill(process.pid, number)
    assert status_of(process) == 128 + number
    assert all(map(has_ended, children))
    assert Path("log").read_text().splitlines()[2:] == [
        f"Stopped by {number.name}. The same command continues the run."
    ]
    assert not [*Path().rglob("*.tmp"), *Path().glob("t.parquet")]
    assert json.loads(Path("s.json").read_text())["status"] == "stopped"
    assert finish()["done_earlier"] >= 12


def test_a_dead_worker_is_named(stuck, finish):
    process = stuck("--workers 2")
    for pid in workers_of(process):
        os.kill(pid, signal.SIGKILL)
    assert status_of(process) == 1
    assert "A worker process died, ended by signal 9." in Path("log").read_text()
    assert "worker" in json.loads(Path("s.json").read_text())["error"]
    finish()


def test_a_second_run_of_the_same_shard_is_refused_but_not_another_shard(stuck, annotate):
    stuck("--workers 1")
    assert "another run is already writing" in annotate(RUN, status=1).stderr
    assert json.loads(Path("s.json").read_text())["status"] == "running"
    assert "t.parquet: another run" in annotate(f"{RUN} --shard 1/2", status=1).stderr
    annotate("in -o out --shard 1/2")
    annotate("in -o out --files-from -", input="p0/00.xmi")


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("too_large", ["out/p1/10.xmi", "t.parquet"])
def test_a_full_disk_names_the_file(start, finish, too_large, workers):
    if too_large.endswith(".xmi"):
        put(
            {
                "in/p1/10.xmi": NOTES["in/p1/10.xmi"].replace(
                    b"<cas:NULL", b" " * 9_000 + b"<cas:NULL"
                )
            }
        )
    assert status_of(start(f"{RUN} --workers {workers}", largest_file=4_000)) == 1
    assert Path("log").read_text().splitlines()[2:] == [
        f"Error: {too_large}: cannot be written: File too large."
    ]
    assert not [*Path().rglob("*.tmp"), *Path().glob(too_large)]
    assert finish()["done_earlier"] >= 8


@pytest.mark.parametrize("option", ["--table t.parquet", "--summary alias/s.json"])
def test_a_run_with_another_output_folder_cannot_share_a_report(stuck, annotate, option):
    stuck("--workers 1")
    os.symlink(".", "alias")
    [draft] = Path().glob("*.tmp")
    assert "another run is writing it" in annotate(f"in -o other {option}", status=1).stderr
    assert draft.exists()
    assert not Path("t.parquet").exists()
    assert json.loads(Path("s.json").read_text())["status"] == "running"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_every_process_leaves_no_draft(start, finish, number):
    """systemd sends SIGTERM to all. SIGKILL stands for a worker that cannot clean up."""

    def pause_with_a_draft():
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: all(state_of(pid) == "T" for pid in workers))
        if any(Path("out").rglob("*.tmp")):
            return True
        for pid in workers:
            os.kill(pid, signal.SIGCONT)

    put({f"in/many/{n}.xmi": note("fever") for n in range(200)})
    process = start(f"{RUN} --workers 2")
    workers = wait_until(lambda: len(started := workers_of(process)) == 2 and started)
    wait_until(pause_with_a_draft)
    process.terminate()
    for pid in workers:
        os.kill(pid, number)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
    assert status_of(process) == 128 + signal.SIGTERM
    assert not list(Path().rglob("*.tmp"))
    finish()
