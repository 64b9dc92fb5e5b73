"""The vector operations that Numba cannot be relied on to find in a loop, as portable LLVM code.

BLAS would write each tile out to memory, for the kernel to read back. Multiplying a few users at a time
here keeps their scores in the fastest cache.

Numba's cache does not notice edits to this file: touch kernel.py after making one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

_, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()  # also the key of Numba's cache

# The running sums of ROWS users × PANEL items just fit the registers: of AVX-512, or else of AVX2 or NEON.
ROWS = 6
PANEL = 64 if "+avx512f" in _FEATURES else 16
LANES = 64  # the scores behind one mask; rows of scores are a whole number of these long

_index = ir.IntType(64)


def _vector_at(builder: Any, array: Any, offset: Any, lanes: int) -> Any:
    element = builder.gep(array.data, [offset])
    return builder.bitcast(element, ir.VectorType(array.data.type.pointee, lanes).as_pointer())


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _index(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes)(None))


def _multiply(typing: Any, vectors: Any, users: Any, panel: Any, scores: Any, column: Any) -> Any:
    """scores[:, column : column + PANEL] = vectors[users] @ panel, for contiguous arrays."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors, users, panel, scores = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], values, strict=False)
        )
        factors, width = (builder.extract_value(array.shape, 1) for array in (vectors, scores))
        count = builder.extract_value(users.shape, 0)
        # Where there are fewer users than rows, the spare rows repeat one.
        picks = [builder.select(builder.icmp_signed("<", row, count), row, _index(0)) for row in rows]
        starts = [builder.mul(builder.load(builder.gep(users.data, [pick])), factors) for pick in picks]
        zero = ir.VectorType(scores.data.type.pointee, PANEL)(None)
        sums = [cgutils.alloca_once_value(builder, zero) for _ in rows]
        with cgutils.for_range(builder, factors) as loop:
            items = builder.load(
                _vector_at(builder, panel, builder.mul(loop.index, _index(PANEL)), PANEL), align=1
            )
            for start, total in zip(starts, sums, strict=True):
                factor = builder.load(builder.gep(vectors.data, [builder.add(start, loop.index)]))
                term = builder.fmul(_repeated(builder, factor, PANEL), items, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            offset = builder.add(builder.mul(row, width), values[4])
            builder.store(builder.load(total), _vector_at(builder, scores, offset, PANEL), align=1)
        return context.get_dummy_value()

    rows = [_index(row) for row in range(ROWS)]
    return types.void(vectors, users, panel, scores, types.int64), write


def _comparison(operator: str) -> Any:
    def mask(typing: Any, scores: Any, start: Any, bound: Any) -> Any:
        """Bit i says how scores[start + i] compares with the bound, rounded to the type of the scores."""

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array = context.make_array(scores)(context, builder, values[0])
            lanes = builder.load(_vector_at(builder, array, values[1], LANES), align=1)
            passed = builder.fcmp_ordered(operator, lanes, _repeated(builder, values[2], LANES))
            return builder.bitcast(passed, _index)

        return types.int64(scores, types.int64, scores.dtype), write

    return intrinsic(mask)


def _count_bits(typing: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(values[0])


multiply = intrinsic(_multiply)
exceeding, reaching = _comparison(">"), _comparison(">=")
count_bits = intrinsic(_count_bits)
