"""A Numba type for 16 float32 lanes, so that the hot loops are vector code by construction.

LLVM maps it to whatever the processor has (AVX-512, AVX2, NEON). Arithmetic and comparisons work as on scalars, and a
scalar operand fills all lanes. Nothing here checks bounds: `leabra/memory.py` builds every index.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from episodica.leabra.kernel.layout import UnitVariables
from episodica.leabra.network import LANES

READ_AHEAD = 768  # floats; enough to hide the latency of main memory
PACKED_STEPS = 2**16 - 1
Vector = Any  # in annotations: 16 lanes inside compiled code

# Without reference counts, passing arrays around costs nothing. The price is that no kernel may allocate.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
routine: Any = numba.njit(**_OPTIONS)
inlined: Any = numba.njit(forceinline=True, **_OPTIONS)

_intrinsic: Any = extending.intrinsic
_I32 = ir.IntType(32)
_FLOATS, _INTS, _BITS = (ir.VectorType(element, LANES) for element in (ir.FloatType(), _I32, ir.IntType(1)))
_HALF = LANES // 2
_PAIRS = ir.VectorType(_I32, _HALF)


class _Lanes(types.Type):
    pass


class _Flags(types.Type):
    pass


_lanes, _flags = _Lanes("float32_lanes"), _Flags("boolean_lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_Flags)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _widen(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind in (_lanes, _flags):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    return _shuffle(builder, builder.insert_element(ir.Constant(_FLOATS, None), scalar, _I32(0)), [0] * LANES)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(signature.args, values, strict=True)))

    return lower


def _operator(symbol: Any, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda context: lambda a, b: result if operand in (a, b) else None)
    for pair in ((type(operand),) * 2, (type(operand), types.Number), (types.Number, type(operand))):
        lower_builtin(symbol, *pair)(_lowering(emit))


def _arithmetic(name: str, instruction: str) -> None:
    for symbol in (getattr(operator, name), getattr(operator, f"i{name}")):
        _operator(symbol, _lanes, _lanes, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))


def _comparison(symbol: Any, sign: str) -> None:
    _operator(symbol, _lanes, _flags, lambda builder, a, b: builder.fcmp_ordered(sign, a, b))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(_name, _instruction)
for _symbol, _sign in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _comparison(_symbol, _sign)
_operator(operator.and_, _flags, _flags, lambda builder, a, b: builder.and_(a, b))
_operator(operator.or_, _flags, _flags, lambda builder, a, b: builder.or_(a, b))


def _function(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits IR from widened operands into one that compiled code can call."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def stub(*operands: Any) -> Any:
            raise TypeError(f"{emit.__name__} exists only in compiled code")

        typers: list[Any] = [lambda a: result, lambda a, b: result, lambda a, b, c: result]
        count = emit.__code__.co_argcount - 1
        type_callable(stub)(lambda context: typers[count - 1])
        lower_builtin(stub, *[types.Any] * count)(_lowering(emit))
        return stub

    return decorate


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), operands)


def _pick(builder: Any, sign: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (8, 4, 2, 1):
        vector = combine(vector, _shuffle(builder, vector, [lane ^ distance for lane in range(LANES)]))
    return builder.extract_element(vector, _I32(0))


@_function(_lanes)
def fill(builder: Any, value: Any) -> Any:
    return value


@_function(_lanes)
def where(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    return builder.select(condition, yes, no)


@_function(_lanes)
def at_least(builder: Any, x: Any, floor: Any) -> Any:
    """NaN stays NaN, here and in `at_most`."""
    return _pick(builder, ">", floor, x)


@_function(_lanes)
def at_most(builder: Any, x: Any, ceiling: Any) -> Any:
    return _pick(builder, "<", ceiling, x)


@_function(_lanes)
def magnitude(builder: Any, x: Any) -> Any:
    return _call(builder, "fabs", x)


@_function(_lanes)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd", a, b, c)


@_function(_lanes)
def nearest_integer(builder: Any, x: Any) -> Any:
    return _call(builder, "rint", x)


@_function(_lanes)
def power(builder: Any, x: Any, exponent: Any) -> Any:
    return _call(builder, "pow", x, exponent)


@_function(_lanes)
def two_to_the(builder: Any, integer: Any) -> Any:
    biased = builder.add(builder.fptosi(integer, _INTS), ir.Constant(_INTS, [127] * LANES))
    return builder.bitcast(builder.shl(biased, ir.Constant(_INTS, [23] * LANES)), _FLOATS)


@_function(_flags)
def present(builder: Any, x: Any) -> Any:
    """Flag the lanes that are not NaN."""
    return builder.fcmp_ordered("ord", x, x)


@_function(_flags)
def first_lanes(builder: Any, count: Any) -> Any:
    return builder.fcmp_ordered("<", ir.Constant(_FLOATS, [float(lane) for lane in range(LANES)]), count)


@_function(types.int64)
def as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@_function(types.float32)
def total(builder: Any, x: Any) -> Any:
    return _fold(builder, x, builder.fadd)


@_function(types.float32)
def largest(builder: Any, x: Any) -> Any:
    return _fold(builder, x, lambda a, b: _pick(builder, ">", a, b))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


@_intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    return _lanes(array, types.intp), lambda *call: call[1].load(_address(*call), align=4, typ=_FLOATS)


@_intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        widened = _widen(context, builder, signature.args[2], values[2])
        builder.store(widened, _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, value), lower


def _unit_reader(element: Any) -> Any:
    """Return a function of `(units, number)` that gives a `Unit`. LLVM drops the loads of variables that go unused."""
    unit = types.NamedUniTuple(element, len(UnitVariables._fields), UnitVariables)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        units = context.make_array(signature.args[0])(context, builder, values[0])
        kind = context.get_value_type(element)
        width, address, variables = builder.extract_value(units.shape, 1), builder.gep(units.data, [values[1]]), []
        for _ in UnitVariables._fields:
            variables.append(builder.load(builder.bitcast(address, kind.as_pointer()), align=4, typ=kind))
            address = builder.gep(address, [width])
        return context.make_tuple(builder, unit, variables)

    return _intrinsic(lambda typing, units, number: (unit(units, types.intp), lower))


load_unit, load_units = _unit_reader(types.float32), _unit_reader(_lanes)


@_intrinsic
def load_packed(typing: Any, array: Any, start: Any) -> Any:
    """Return the whole numbers that `store_packed` left in half a vector."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _PAIRS.as_pointer())
        twice = _shuffle(builder, builder.load(address, align=4, typ=_PAIRS), [*range(_HALF)] * 2)
        shifted = builder.lshr(twice, ir.Constant(_INTS, [0] * _HALF + [16] * _HALF))
        return builder.sitofp(builder.and_(shifted, ir.Constant(_INTS, [PACKED_STEPS] * LANES)), _FLOATS)

    return _lanes(array, types.intp), lower


@_intrinsic
def store_packed(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Round lanes from 0 to `PACKED_STEPS` to 16 bits. Lanes 8 apart share a word, so that reading needs no shuffle."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        whole = builder.fptosi(_call(builder, "rint", values[2]), _INTS)
        low, high = (_shuffle(builder, whole, [*range(first, first + _HALF)]) for first in (0, _HALF))
        pairs = builder.or_(low, builder.shl(high, ir.Constant(_PAIRS, [16] * _HALF)))
        address = builder.bitcast(_address(context, builder, signature, values), _PAIRS.as_pointer())
        builder.store(pairs, address, align=4)

    return types.void(array, types.intp, value), lower


@_intrinsic
def fetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for the memory of an element that will be read soon. The index need not be valid."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.intp), lower


@_intrinsic
def local_copy(typing: Any, record: Any) -> Any:
    """Copy a record to the stack, where no store can alias it, so that loops keep its fields in registers.

    The copy must not be returned from the function that made it.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        copy = cgutils.alloca_once(builder, context.get_data_type(record))
        cgutils.raw_memcpy(builder, copy, values[0], ir.IntType(64)(1), record.size)
        return copy

    return record(record), lower
