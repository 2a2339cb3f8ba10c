"""Raw memory and C functions in numba, for the functions that nutpie calls."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_DOUBLES = types.CPointer(types.double)
DENSITY = types.int64(types.int64, _DOUBLES, _DOUBLES, _DOUBLES, types.int64)
"""Takes the size, the free values, room for the gradient and the value, and the model's address."""
EXPAND = types.int64(types.int64, types.int64, _DOUBLES, _DOUBLES, types.int64)
"""Takes both sizes, the free values, room for a trace's variables, and the model's address."""
NOT_FINITE = 4  # nutpie takes a positive status for a divergence.


@intrinsic  # type: ignore[untyped-decorator]
def call(_: Any, address: Any, arguments: Any) -> Any:
    """The C function at `address`, which returns a status. Arrays are passed as pointers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [builder.extract_value(args[1], n) for n in range(len(arguments))]
        for n, argument in enumerate(arguments):
            if isinstance(argument, types.Array):
                values[n] = context.make_array(argument)(context, builder, values[n]).data
        kind = ir.FunctionType(ir.IntType(64), [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.int64(address, arguments), generate


def _cast(kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return intrinsic(lambda _, address: (kind(types.int64), generate))


# From an address. As in C, an index may be negative, and is not checked.
pointer, doubles, words = map(_cast, (types.voidptr, _DOUBLES, types.CPointer(types.int64)))
