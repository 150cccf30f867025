import numpy as np
import pytest

from bayesgan_tf.evaluation.channels import convert_to_rgb


@pytest.mark.parametrize(
    ("pixel", "expected"),
    [
        ([0.5], [0.5, 0.5, 0.5]),
        ([0.5, 1], [0.5, 0.5, 0.5]),
        ([1, -1], [0, 0, 0]),
        ([1, 0, -1], [1, 0, -1]),
        ([1, 0, -1, 1], [1, 0, -1]),
        ([1, 0, -1, 0], [0.5, 0, -0.5]),
    ],
)
def test_last_of_two_or_four_channels_is_alpha_over_gray(pixel, expected):
    rgb = convert_to_rgb(np.float32([[[pixel]]]))
    assert rgb.dtype == np.float32 and rgb.tolist() == [[[expected]]]


def test_five_channels_are_rejected():
    with pytest.raises(ValueError, match="1 to 4 channels, not 5"):
        convert_to_rgb(np.zeros([1, 2, 2, 5]))
