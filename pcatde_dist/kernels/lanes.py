"""Vectors of sixteen numbers for numba, which LLVM lowers to the processor's SIMD registers.

In a kernel they take Python's arithmetic, comparison and bit operators, and mix with plain numbers.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

# These exist only in compiled code, where numba checks their use.
Lanes: TypeAlias = Any  # float32
Words: TypeAlias = Any  # int32
Mask: TypeAlias = Any  # bool


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


FLOATS, WORDS, MASK = (LanesType(element) for element in (types.float32, types.int32, types.boolean))
_VECTORS = {
    FLOATS: ir.VectorType(ir.FloatType(), WIDTH),
    WORDS: ir.VectorType(ir.IntType(32), WIDTH),
    MASK: ir.VectorType(ir.IntType(1), WIDTH),
}


@register_model(LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, _VECTORS[kind])


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: LanesType) -> Any:
    """`value` as lanes of `kind`; a plain number fills them all."""
    if isinstance(given, LanesType):
        return value
    scalar = context.cast(builder, value, given, kind.element)
    first = builder.insert_element(ir.Constant(_VECTORS[kind], None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_VECTORS[WORDS], None))


def _common(*given: Any) -> LanesType | None:
    kinds = {kind for kind in given if isinstance(kind, LanesType)}
    known = all(isinstance(kind, LanesType | types.Number | types.Boolean) for kind in given)
    return kinds.pop() if known and len(kinds) == 1 else None


def _define(
    function: Any, emit: dict[LanesType, Callable[..., Any]], result: LanesType | None = None
) -> None:
    """Gives a Python function of two numbers its meaning on lanes."""

    def result_type(left: Any, right: Any) -> LanesType | None:
        kind = _common(left, right)
        return (result or kind) if kind in emit else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        assert kind is not None
        pairs = zip(values, signature.args, strict=True)
        return emit[kind](builder, *(_spread(context, builder, *pair, kind) for pair in pairs))

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, LanesType, LanesType)(lower)
    for scalar in (types.Number, types.Boolean):
        lower_builtin(function, LanesType, scalar)(lower)
        lower_builtin(function, scalar, LanesType)(lower)


def _instruction(name: str, *leading: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(*leading, left, right, **options)


def _define_operators() -> None:
    arithmetic = {"add": ("fadd", "add"), "sub": ("fsub", "sub"), "mul": ("fmul", "mul")}
    bitwise = {"and": "and_", "or": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}
    emitters = {
        name: {FLOATS: _instruction(real, flags=("contract",)), WORDS: _instruction(whole)}
        for name, (real, whole) in arithmetic.items()
    }
    emitters["truediv"] = {FLOATS: _instruction("fdiv", flags=("arcp",))}
    emitters |= {name: dict.fromkeys((WORDS, MASK), _instruction(code)) for name, code in bitwise.items()}
    for name, emit in emitters.items():
        _define(getattr(operator, f"__{name}__"), emit)
        _define(getattr(operator, f"__i{name}__"), emit)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        emit = {FLOATS: _instruction("fcmp_ordered", sign), WORDS: _instruction("icmp_signed", sign)}
        _define(getattr(operator, name), emit, MASK)
    for function, kind, code in ((operator.neg, FLOATS, "fneg"), (operator.invert, MASK, "not_")):
        type_callable(function)(lambda context, kind=kind: lambda value: kind if value == kind else None)
        lower_builtin(function, kind)(
            lambda _, builder, __, values, code=code: getattr(builder, code)(*values)
        )


_define_operators()


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _unary(given: LanesType, result: Any, emit: Callable[..., Any]) -> Any:
    def typed(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, _spread(context, builder, values[0], value, given))

        return (result(value), lower) if _common(value, given) == given else None

    return intrinsic(typed)


def _sum(builder: Any, vector: Any) -> Any:
    total = _call(builder, "vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(-0.0), vector)
    total.fastmath.add("reassoc")
    return total


spread = _unary(FLOATS, FLOATS, lambda builder, v: v)
spread_word = _unary(WORDS, WORDS, lambda builder, v: v)
sqrt = _unary(FLOATS, FLOATS, lambda builder, v: _call(builder, "sqrt.v16f32", v.type, v))
floor = _unary(FLOATS, FLOATS, lambda builder, v: _call(builder, "floor.v16f32", v.type, v))
truncate = _unary(FLOATS, WORDS, lambda builder, v: builder.fptosi(v, _VECTORS[WORDS]))
to_float = _unary(WORDS, FLOATS, lambda builder, v: builder.sitofp(v, _VECTORS[FLOATS]))
bits_of = _unary(FLOATS, WORDS, lambda builder, v: builder.bitcast(v, _VECTORS[WORDS]))
from_bits = _unary(WORDS, FLOATS, lambda builder, v: builder.bitcast(v, _VECTORS[FLOATS]))
total = _unary(FLOATS, types.float32, _sum)
# Bit n of the result is lane n.
packed = _unary(MASK, types.int64, lambda b, v: b.zext(b.bitcast(v, ir.IntType(WIDTH)), ir.IntType(64)))
lowest_lane = trailing_zeros


@intrinsic  # type: ignore[untyped-decorator]
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = _common(chosen, other) or FLOATS

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_spread(context, builder, *pair, kind) for pair in pairs))

    return kind(MASK, chosen, other), lower


def _address(context: Any, builder: Any, array: Any, kind: Any, offset: Any) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(start, _VECTORS[LanesType(kind.dtype)].as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_at(typing: Any, array: Any, offset: Any) -> Any:
    """Sixteen elements of a contiguous array, from `offset` on, with no check of bounds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, values[0], array, values[1]), align=4)

    return LanesType(array.dtype)(array, types.intp), lower


@intrinsic  # type: ignore[untyped-decorator]
def store_at(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, values[0], array, values[1]), align=4)

    return types.void(array, types.intp, LanesType(array.dtype)), lower


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Asks for an element's cache line. It is only a hint, so any offset is safe."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, values[0], array, values[1])
        read, second_level, data = map(ir.IntType(32), (0, 2, 1))
        byte = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "prefetch.p0", ir.VoidType(), byte, read, second_level, data)

    return types.void(array, types.intp), lower


@intrinsic  # type: ignore[untyped-decorator]
def item(typing: Any, array: Any, offset: Any) -> Any:
    """One element of a contiguous array, by its flat offset."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.intp), lower


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def registers(typing: Any, count: Any) -> Any:
    """Room on the stack for a constant number of lanes, which LLVM keeps in registers where it can."""
    kind = types.Array(types.float32, 1, "C")

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(_VECTORS[FLOATS], count.literal_value))
        array = context.make_array(kind)(context, builder)
        array.data = builder.bitcast(room, array.data.type)
        return array._getvalue()

    return kind(count), lower


@intrinsic  # type: ignore[untyped-decorator]
def opaque(typing: Any, counter: Any) -> Any:
    """The counter, hidden from LLVM, which would unroll a loop of one or two turns at a loss."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = values[0].type
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", values, side_effect=False)

    return types.intp(types.intp), lower
