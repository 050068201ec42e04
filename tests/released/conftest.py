import io
import subprocess
import tarfile

import pytest

from tests.support.runs import ROOT

RELEASES = ["61fc645"]


@pytest.fixture(scope="session", params=RELEASES)
def released(request, tmp_path_factory):
    """A folder with the files of a released commit."""
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"This needs a clone with history: {archive.stderr.decode()}"
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, **{"filter": "data"} if hasattr(tarfile, "data_filter") else {})
    return folder
