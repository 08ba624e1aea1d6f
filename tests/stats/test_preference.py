import numpy as np
import pytest
from scipy.stats import binomtest

from esltr.stats.preference import preference


@pytest.mark.parametrize("sessions", [1, 3, 40])
def test_sessions_that_all_agree_get_the_exact_binomial_interval(sessions):
    found = preference(np.array([[0, 1, 0]]), np.array([sessions]), 0)
    assert (found.low + 0.5, found.high + 0.5) == pytest.approx(tuple(binomtest(0, sessions).proportion_ci()))
