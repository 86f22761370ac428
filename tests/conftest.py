import os
from pathlib import Path

import pytest

import mlflow_bym2.jobs  # noqa: F401  (turns telemetry off before any library loads)

pytest_plugins = [f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/[a-z]*.py"))]

DATA = Path(os.environ.get("BYM2_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    if not DATA.is_dir():
        reason = f"the test data are not at {DATA}; set BYM2_TEST_DATA"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return DATA


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_BYM2_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
