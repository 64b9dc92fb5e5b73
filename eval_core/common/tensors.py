"""Take PyTorch's tensors wherever arrays are taken, without importing PyTorch."""

import sys
from typing import Any

from eval_core.errors import InputError, first_line


def without_tensors(given: Any, *, keep_sparse: bool = False) -> Any:
    """Return what was given with each tensor as a NumPy array, also inside lists and tuples.

    A tensor without dimensions becomes a plain number. With `keep_sparse`, a sparse matrix becomes SciPy's.
    """
    # Whoever has a tensor has imported PyTorch.
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", None)
    if tensor_type is None:
        return given
    if isinstance(given, tensor_type):
        try:
            return _from_tensor(given, keep_sparse)
        except (TypeError, RuntimeError) as error:
            raise InputError(
                f"A tensor cannot be read ({first_line(error)}). Pass a tensor that holds plain numbers."
            ) from error
    if not isinstance(given, list | tuple):
        return given
    if not any(issubclass(cell_type, (tensor_type, list, tuple)) for cell_type in set(map(type, given))):
        return given
    cells = [without_tensors(cell) for cell in given]
    return cells if isinstance(given, list) else tuple(cells)


def _from_tensor(tensor: Any, keep_sparse: bool) -> Any:
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()  # NumPy has no bfloat16.
    if "sparse" in str(tensor.layout):
        if keep_sparse and tensor.ndim == tensor.sparse_dim() == 2:
            return _sparse_matrix(tensor)
        tensor = tensor.to_dense()
    array = tensor.numpy()
    return array if array.ndim else array.item()


def _sparse_matrix(tensor: Any) -> Any:
    from scipy.sparse import coo_array  # slow to import

    cells = tensor.to_sparse_coo().coalesce()
    rows, columns = cells.indices().numpy()
    return coo_array((cells.values().numpy(), (rows, columns)), shape=tuple(tensor.shape))
