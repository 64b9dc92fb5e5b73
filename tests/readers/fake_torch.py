"""A stand-in for PyTorch. Its tensors refuse what real ones refuse, and spell themselves as those do."""

import numpy as np


def tensor(values, dtype=None, requires_grad=False):
    array = np.array(values)
    return Tensor(array, dtype=dtype or array.dtype.name, requires_grad=requires_grad)


bfloat16 = "bfloat16"
float16 = "float16"


class Tensor:
    """It starts on a GPU."""

    def __init__(self, array, dtype, requires_grad=False, device="cuda", layout="torch.strided"):
        self._array = array
        self._state = {"dtype": dtype, "requires_grad": requires_grad, "device": device, "layout": layout}
        vars(self).update(self._state, shape=array.shape, ndim=array.ndim)

    def _with(self, array=None, **changes):
        return Tensor(self._array if array is None else np.asarray(array), **self._state | changes)

    def detach(self):
        return self._with(requires_grad=False)

    def cpu(self):
        return self._with(device="cpu")

    def float(self):
        return self._with(self._array.astype(np.float32), dtype="float32")

    def t(self):
        return self._with(self._array.T)

    def is_floating_point(self):
        return "float" in self.dtype

    def element_size(self):
        return 2 if self.dtype in (bfloat16, float16) else self._array.itemsize

    def to_sparse_coo(self):
        return self._with(layout="torch.sparse_coo")

    def to_sparse_csr(self):
        return self._with(layout="torch.sparse_csr")

    def to_dense(self):
        return self._with(layout="torch.strided")

    def sparse_dim(self):
        return self.ndim

    def coalesce(self):
        return self

    def indices(self):
        return self._with(self._array.nonzero(), dtype="int64").to_dense()

    def values(self):
        return self._with(self._array[self._array.nonzero()]).to_dense()

    def numpy(self):
        if self.requires_grad:
            raise RuntimeError("it requires a gradient")
        if self.device != "cpu" or self.dtype == bfloat16 or self.layout != "torch.strided":
            raise TypeError("NumPy has no such array")
        return self._array

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.numpy(), dtype)

    def item(self):
        return self._array.item()

    def __len__(self):
        return len(self._array)

    def __getitem__(self, index):
        return self._with(self._array[index])

    def __repr__(self):
        return f"tensor({self._array.tolist()})"
