import pytest

from tests.gateway.shop import SECRET


@pytest.fixture(scope="module", autouse=True)
def secret():
    """A fixed secret makes the same requests in every run, as the recordings need."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ESLTR_SECRET", SECRET)
        yield
