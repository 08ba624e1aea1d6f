import gc
import os
from pathlib import Path

import pytest

# Other tests run meanwhile, so idle threads must not spin. The libraries read this as they are imported.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)

pytest_plugins = ["tests.servers.fixtures"]


def pytest_configure():
    """No test needs an exact latency."""
    from esltr.scoring import latency

    latency.SEARCHES, latency.WARM_UP, latency.SEARCHES_A_FEATURE = 20, 2, 3


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not ours to ship."""
    if not os.environ.get("ESLTR_DATA"):
        pytest.skip("ESLTR_DATA is unset, so the public data sets are not at hand")
    return Path(os.environ["ESLTR_DATA"]).resolve()
