"""Sixteen float32 values that a kernel handles as one, which LLVM maps to the machine's vectors.

Left to itself, the compiler vectorises only simple loops, and guards each with checks that cost as
much as a short row does. Lanes take + - * /, comparisons, `abs`, `min` and `max`, with each other
and with plain numbers. They are read and written through pointers, and no bound is checked.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
Lanes: TypeAlias = Any
Pointer: TypeAlias = Any
# Under fast maths, LLVM would swap division and roots for estimates, which are no faster.
_EXACT = ("nnan",)
_FUSED = ("contract",)  # a * b + c may be one instruction
intrinsic: Callable[[Callable], Any] = extending.intrinsic
_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


_values, _mask = _LanesType("lanes"), _LanesType("lane mask")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        vector = _FLOATS if kind == _values else ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, kind, vector)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, LANES)(list(order)))


def _operation(emit: Callable) -> Callable:
    """Return a code generator that gives `emit` its arguments, with plain numbers in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if not isinstance(kind, _LanesType):
                value = context.cast(builder, value, kind, types.float32)
                value = builder.insert_element(_FLOATS(ir.Undefined), value, _INDEX(0))
                value = _shuffle(builder, value, value, [0] * LANES)
            vectors.append(value)
        return emit(builder, *vectors)

    return generate


def _define(function: Callable, result: Any, emit: Callable) -> None:
    @type_callable(function)
    def typing(_: Any) -> Callable:
        return lambda a, b: result if _LanesType in (type(a), type(b)) else None

    for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *pair)(_operation(emit))


def _compare(symbol: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered(symbol, a, b)


def _choose(symbol: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(symbol, builder, a, b), a, b)


def _call(name: str, builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [value], fastmath=_EXACT)


_define(operator.add, _values, partial(ir.IRBuilder.fadd, flags=_FUSED))
_define(operator.sub, _values, partial(ir.IRBuilder.fsub, flags=_FUSED))
_define(operator.mul, _values, partial(ir.IRBuilder.fmul, flags=_FUSED))
_define(operator.truediv, _values, lambda builder, a, b: builder.fdiv(a, b, flags=_EXACT))
_define(min, _values, partial(_choose, "<"))
_define(max, _values, partial(_choose, ">"))
_define(operator.lt, _mask, partial(_compare, "<"))
_define(operator.le, _mask, partial(_compare, "<="))
_define(operator.eq, _mask, partial(_compare, "=="))
_define(operator.ge, _mask, partial(_compare, ">="))
_define(operator.gt, _mask, partial(_compare, ">"))
_define(operator.and_, _mask, ir.IRBuilder.and_)
_define(operator.or_, _mask, ir.IRBuilder.or_)
type_callable(abs)(lambda _: lambda a: _values if a == _values else None)
lower_builtin(abs, _LanesType)(_operation(partial(_call, "fabs")))


@intrinsic
def sqrt(_: Any, value: Lanes) -> Any:
    return _values(value), _operation(partial(_call, "sqrt"))


@intrinsic
def where(_: Any, mask: Lanes, chosen: Lanes, otherwise: Lanes) -> Any:
    return _values(mask, chosen, otherwise), _operation(ir.IRBuilder.select)


@intrinsic
def in_any_lane(_: Any, mask: Lanes) -> Any:
    def emit(builder: Any, bits: Any) -> Any:
        word = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(bits, word), word(0))

    return types.boolean(mask), _operation(emit)


@intrinsic
def lane_sum(_: Any, value: Lanes) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for step in (8, 4, 2, 1):
            partners = _shuffle(builder, vector, vector, [k ^ step for k in range(LANES)])
            vector = builder.fadd(vector, partners)
        return builder.extract_element(vector, _INDEX(0))

    return types.float32(value), _operation(emit)


@intrinsic
def first_halves(_: Any, first: Lanes, second: Lanes) -> Any:
    """Return the first eight values of each."""
    order = [k + k // 8 * 8 for k in range(LANES)]
    return _values(first, second), _operation(lambda builder, a, b: _shuffle(builder, a, b, order))


@intrinsic
def interleave(_: Any, even: Lanes, odd: Lanes) -> Any:
    """Return the first and second halves of even[0], odd[0], even[1], odd[1] and so on."""
    order = [k // 2 + k % 2 * LANES for k in range(2 * LANES)]
    return _pair_of_shuffles(order[:LANES], order[LANES:])


@intrinsic
def deinterleave(_: Any, first: Lanes, second: Lanes) -> Any:
    """Return the even and the odd ones of these 32 values."""
    return _pair_of_shuffles(range(0, 2 * LANES, 2), range(1, 2 * LANES, 2))


def _pair_of_shuffles(*orders: Any) -> Any:
    def emit(builder: Any, first: Any, second: Any) -> Any:
        return cgutils.pack_array(builder, [_shuffle(builder, first, second, k) for k in orders])

    pair = types.UniTuple(_values, 2)
    return pair(_values, _values), _operation(emit)


@intrinsic
def address(_: Any, array: Any, indices: Any) -> Any:
    """Return a pointer to the element at a tuple of indices.

    A pointer does not keep its array alive: Numba frees one that a kernel made after its last use.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        place = cgutils.unpack_tuple(builder, arguments[1])
        return cgutils.get_item_pointer(context, builder, array, view, place)

    return types.CPointer(array.dtype)(array, types.UniTuple(types.intp, array.ndim)), generate


def _vector_pointer(builder: Any, pointer: Any, index: Any, element: Any) -> Any:
    vector = ir.VectorType(element, LANES)
    return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer())


def _copy(builder: Any, target: Any, source: Any, count: Any, element: Any) -> None:
    size = 4 if element == ir.FloatType() else element.width // 8
    cgutils.raw_memcpy(builder, target, source, count, size)


def _generate_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    element = context.get_data_type(signature.args[0].dtype)
    source = _vector_pointer(builder, arguments[0], arguments[1], element)
    if len(arguments) == 2:
        value = builder.load(source, align=1)
    else:
        count, vector = builder.sub(arguments[2], arguments[1]), ir.VectorType(element, LANES)
        result, tail = cgutils.alloca_once(builder, vector), cgutils.alloca_once(builder, vector)
        with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), True) as cases:
            with cases[0]:
                builder.store(builder.load(source, align=1), result)
            with cases[1]:
                builder.store(vector(None), tail)
                with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
                    _copy(builder, tail, source, count, element)
                builder.store(builder.load(tail), result)
        value = builder.load(result)
    return value if element == ir.FloatType() else builder.uitofp(value, _FLOATS)


def _generate_store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    element, value = context.get_data_type(signature.args[0].dtype), arguments[-1]
    target = _vector_pointer(builder, arguments[0], arguments[1], element)
    if signature.args[-1] == _mask:
        value = builder.zext(value, ir.VectorType(element, LANES))
    if len(arguments) == 3:
        builder.store(value, target, align=1)
        return
    count = builder.sub(arguments[2], arguments[1])
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), True) as cases:
        with cases[0]:
            builder.store(value, target, align=1)
        with cases[1], builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            _copy(builder, target, cgutils.alloca_once_value(builder, value), count, element)


@intrinsic
def load(_: Any, pointer: Pointer, x: Any) -> Any:
    """Return the float32, unsigned or boolean values from `x` on."""
    return _values(pointer, types.intp), _generate_load


@intrinsic
def load_within(_: Any, pointer: Pointer, x: Any, end: Any) -> Any:
    """Likewise, with zeros from `end` on, where nothing is read."""
    return _values(pointer, types.intp, types.intp), _generate_load


@intrinsic
def store(_: Any, pointer: Pointer, x: Any, value: Lanes) -> Any:
    """Write lanes as float32, or a mask as booleans, from `x` on."""
    return types.void(pointer, types.intp, value), _generate_store


@intrinsic
def store_within(_: Any, pointer: Pointer, x: Any, end: Any, value: Lanes) -> Any:
    """Likewise, but nothing from `end` on."""
    return types.void(pointer, types.intp, types.intp, value), _generate_store
