"""Creates a kind cluster. This is the only code that loads pytest-kind, and it runs as a program.

It is a separate process because pytest-kind writes to the current folder and cannot be interrupted.

    helper.py NAME IMAGE KIND KUBECONFIG CONFIG
"""

import subprocess
import sys
from pathlib import Path

from pytest_kind import KindCluster

if __name__ == "__main__":
    name, image, kind, kubeconfig, config = sys.argv[1:]
    try:
        KindCluster(name, Path(kubeconfig), image, Path(kind)).create(config)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
