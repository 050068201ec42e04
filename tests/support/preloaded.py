"""Runs the `conformance` command in a process that has already imported it.

The imports take most of a second, and the tests run the command hundreds of times. Each call is still a new
process, forked from a server that has only imported the modules below.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["conformance.cli.running", "conformance._public", "conformance.render.terminal"]
)


def run_preloaded(argv, folder, environment, timeout_s):
    """Return the command's exit code, and what it wrote to stdout and stderr."""
    with tempfile.NamedTemporaryFile() as output:
        process = _PROCESSES.Process(target=_command, args=(argv, folder, environment, output.name))
        process.start()
        try:
            process.join(timeout_s)
            assert process.exitcode is not None, f"{argv} did not end within {timeout_s} s."
        finally:
            process.kill()
        return process.exitcode, Path(output.name).read_text()


def _command(argv, folder, environment, output_file):
    output = os.open(output_file, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = argv

    from conformance.cli import main

    main()
