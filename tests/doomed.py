"""The command line, for a process that a test will kill, starve or watch."""

import os
import resource
import signal
import sys
from itertools import count

import pytest
from internals import limit_batches

from mcn_uima.cli import main


def run(folder, arguments, kill_at=None, largest_file=None):
    """`kill_at` counts the moments before it opens, renames or removes a file of its own."""
    os.chdir(folder)
    with open("log", "w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    limit_batches(pytest.MonkeyPatch(), documents=4)
    moments = count()

    def watch(event, details):
        own = event in ("open", "os.rename", "os.remove") and ".mcn-uima" in str(details[0])
        if own and next(moments) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    main(arguments)
