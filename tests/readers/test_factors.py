import fsspec
import numpy as np
import pytest

from eval_core.errors import InputError
from eval_core.readers.factor_files import read_factors

ARRAYS = {"user_ids": ["ann"], "user_factors": [[1.0, 2.0]], "item_ids": [7, 8], "item_factors": np.eye(2)}


def saved(folder, save=np.savez, **arrays):
    save(folder / "als[1].npz", **arrays)
    return str(folder / "als[1].npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_reads_what_numpy_saved(tmp_path, save):
    factors = read_factors(saved(tmp_path, save, **ARRAYS, item_bias=[0.5, 0], loss=0.1))
    assert (factors.user_ids.to_list(), factors.item_ids.to_list()) == (["ann"], [7, 8])
    assert (factors.user_factors.tolist(), factors.item_bias.tolist()) == ([[1, 2]], [0.5, 0])


def test_reads_a_url():
    with fsspec.open("memory://factors/als.npz", "wb") as file:
        np.savez(file, **ARRAYS)
    assert read_factors("memory://factors/als.npz").item_factors.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (ARRAYS | {"user_ids": np.array(["ann"], dtype=object)}, r"numpy.asarray\(user_ids, dtype=str\)"),
        (
            {"user_factors": [[1]], "item_factors": [[1]]},
            "no array named user_ids, item_ids; it holds user_f",
        ),
        (ARRAYS | {"item_biases": [1, 2]}, "Did you mean 'item_bias'"),
        (ARRAYS | {"user_factors": [[np.nan, 1]]}, r"als\[1\].npz: user_factors holds nan for id 'ann'"),
    ],
)
def test_refuses_wrong_arrays(tmp_path, arrays, message):
    with pytest.raises(InputError, match=message):
        read_factors(saved(tmp_path, **arrays))


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-30], lambda data: data[:70] + b"\xff" * 20 + data[90:]]
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_refuses_a_damaged_file(tmp_path, save, damage):
    path = saved(tmp_path, save, **ARRAYS)
    (tmp_path / path).write_bytes(damage((tmp_path / path).read_bytes()))
    with pytest.raises(InputError, match=r"is damaged, or is not an \.npz"):
        read_factors(path)


def test_refuses_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_factors(str(tmp_path / "absent.npz"))
    with pytest.raises(InputError, match="cannot be read"):
        read_factors(str(tmp_path))
