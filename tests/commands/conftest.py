import pytest

from tests.commands.stored import stored_training


@pytest.fixture(scope="module")
def scored(scored):
    """With the plugin, `train` gives stored models. With the local scorer, it really trains."""
    with pytest.MonkeyPatch.context() as patch:
        if scored.scorer == "plugin":
            patch.setattr("esltr.commands.train.train_model", stored_training)
        yield scored
