import numpy as np
import pytest

from tests.training import toys


@pytest.mark.slow
def test_four_devices_match_one(tmp_path):
    """With BatchNorm, augmentation, annotations, the transition loss and a ragged last batch."""
    toys.finish(toys.launch("-m", toys.__name__, tmp_path, devices=4))
    four, one = dict(np.load(tmp_path / "host0.npz")), toys.train_toys()
    assert four.pop("devices") == 4
    toys.assert_close(four, one)
    # Both start at zero, so the comparison is of the gradients that moved them.
    assert all(np.abs(one[f"['transition']['params']['{name}']"]).max() > 1e-2 for name in "AB")
