import os
from pathlib import Path

import pytest

from esltr.scoring import latency

pytest_plugins = ["tests.servers.fixtures"]

# Other tests run meanwhile, so XGBoost's idle threads must not spin. And no test needs an exact latency.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
latency.SEARCHES, latency.WARM_UP, latency.SEARCHES_A_FEATURE = 20, 2, 3


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not ours to ship."""
    if not os.environ.get("ESLTR_DATA"):
        pytest.skip("ESLTR_DATA is unset, so the public data sets are not at hand")
    return Path(os.environ["ESLTR_DATA"]).resolve()
