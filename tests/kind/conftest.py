import pytest

from conformance.base.errors import SetupError
from conformance.binaries.images.docker import docker, require_engine
from tests.support.runs import CONFORMANCE, TESTED, execute


@pytest.fixture(scope="session", autouse=True)
def _engine():
    try:
        require_engine()
    except SetupError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def build_image(tmp_path_factory):
    def build(*options):
        run = execute(
            [CONFORMANCE, "node-image", f"--kube-version={TESTED}", *options],
            tmp_path_factory.mktemp("image"),
        )
        assert run.status == 0, run.output
        return run.output.split()[-1]

    return build


@pytest.fixture
def leftovers(tmp_path):
    """Call it for what runs with TMPDIR=tmp_path/tmp have left: files, and containers that mount any."""
    (tmp_path / "tmp").mkdir()

    def find():
        containers = docker("ps", "--all", "--no-trunc", "--format={{.Mounts}}").splitlines()
        return [*(tmp_path / "tmp").iterdir(), *(each for each in containers if str(tmp_path) in each)]

    return find
