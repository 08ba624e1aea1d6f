import os
from pathlib import Path

import pytest

pytest_plugins = ["tests.servers.fixtures"]


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not ours to ship."""
    if not os.environ.get("ESLTR_DATA"):
        pytest.skip("ESLTR_DATA is unset, so the public data sets are not at hand")
    return Path(os.environ["ESLTR_DATA"]).resolve()
