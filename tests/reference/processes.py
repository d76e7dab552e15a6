"""Scripts that need a process of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

_PRELUDE = f"""
import os, signal, sys, threading, time
import numpy as np, pysmooth as ps
sys.path.append({str(Path(__file__).parents[1])!r})
rng = np.random.default_rng(0)

def interrupted(call, seconds):
    '''Whether Ctrl-C, pressed after so long, ended the call.'''
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer, finished = threading.Timer(seconds, signal.raise_signal, [signal.SIGINT]), False
    try:
        timer.start()
        call()
        finished = True
        timer.join()
        time.sleep(0.01)
    except KeyboardInterrupt:
        return not finished
"""


def run_script(source):
    """What it prints. A script that hangs fails the test."""
    command = [sys.executable, "-c", _PRELUDE + textwrap.dedent(source)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=600
    ).stdout
