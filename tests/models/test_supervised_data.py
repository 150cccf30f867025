import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf.models import supervised_data


def test_each_epoch_has_every_row_in_equal_batches_and_a_new_order():
    values = np.arange(65)
    rows = supervised_data.Rows(values, -values, np.ones(65))
    batches = supervised_data.create_training_batches(rows, 2, seed=0, first_step=0)
    x, y, _ = map(np.array, zip(*batches.take(4).as_numpy_iterator(), strict=True))
    assert x.shape == (4, 33) and (x == -y).all() and (x[0] != x[2]).any()
    assert set(x[:2].ravel()) == set(x[2:].ravel()) == set(values)


def test_list_of_inputs_is_checked_against_each_shape():
    x = [np.ones([4, 2]), np.ones([4, 1])]
    shapes = supervised_data.infer_input_shape(x)
    assert shapes == [(2,), (1,)]
    assert [part.shape for part in supervised_data.read_inputs(x, shapes)] == [(4, 2), (4, 1)]
    with pytest.raises(ValueError, match="one array for each"):
        supervised_data.read_inputs(x[0], shapes)
    with pytest.raises(ValueError, match="different row counts"):
        supervised_data.read_inputs([x[0], x[1][1:]], shapes)


def test_infinite_or_unbatched_dataset_is_rejected():
    dataset = tf.data.Dataset.from_tensor_slices((np.ones([4, 2]), np.ones(4)))
    with pytest.raises(ValueError, match="must be finite"):
        supervised_data.collect_dataset(dataset.batch(2).repeat())
    with pytest.raises(ValueError, match="must yield batches"):
        supervised_data.collect_dataset(dataset)
