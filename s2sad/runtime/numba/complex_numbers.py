"""Functions of complex numbers and Fourier transforms for Numba source: the libraries' own."""

import ctypes
import functools
import importlib
import inspect
from typing import Any

import numpy as np
import scipy
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from s2sad.runtime.numba.llvm import WORD, call_c, word_at


def address_of(builder: Any, symbol: str) -> Any:
    """An address in the machine code would keep it out of the disk cache; a symbol does not."""
    found = builder.module.globals.get(symbol)
    return found or ir.GlobalVariable(builder.module, ir.IntType(8), symbol)


def call_inner_loop(symbol: str, kinds: Any, context: Any, builder: Any, _: Any, args: Any) -> Any:
    cells = [cgutils.alloca_once(builder, context.get_data_type(kind)) for kind in kinds]
    for position, cell in enumerate(cells[:-1]):
        builder.store(builder.extract_value(args[2], position), cell)
    places = [builder.ptrtoint(cell, WORD) for cell in cells]
    steps = [WORD(context.get_abi_sizeof(cell.type.pointee)) for cell in cells]
    operands = [
        cgutils.alloca_once_value(builder, cgutils.pack_array(builder, row))
        for row in (places, [WORD(1)], steps)
    ]
    loop, data = (builder.load(word_at(builder, address_of(builder, symbol), k)) for k in (0, 1))
    prototype = ir.FunctionType(ir.VoidType(), [x.type for x in (*operands, data)])
    builder.call(builder.inttoptr(loop, prototype.as_pointer()), [*operands, data])
    return context.unpack_value(builder, kinds[-1], cells[-1])


def inner_loops(library: Any, **behind: Any) -> Any:
    """Calls a ufunc of `library` on single numbers: `("jv", "dD->D", (order, z))`."""
    for name, function in (vars(library) | behind).items():
        ufunc = inspect.unwrap(function) if callable(function) else None
        for position, form in enumerate(ufunc.types if isinstance(ufunc, np.ufunc) else ()):
            if "D" in form or "F" in form:
                form = form.replace("l", np.dtype(np.int64).char)
                # In C, a ufunc has four ints, and then its arrays of loops and of their data.
                start = id(ufunc) + object.__basicsize__ + 4 * ctypes.sizeof(ctypes.c_int)
                tables = (ctypes.POINTER(ctypes.c_size_t) * 2).from_address(start)
                words = np.array([table[position] if table else 0 for table in tables], np.uint64)
                symbol = f"s2sad_{library.__name__}.{name}.{form}"
                binding.add_symbol(symbol, vars(binding).setdefault(symbol, words).ctypes.data)

    def define(typer: Any, name: Any, form: Any, numbers: Any) -> Any:
        kinds = [from_dtype(np.dtype(code)) for code in form.literal_value.replace("->", "")]
        symbol = f"s2sad_{library.__name__}.{name.literal_value}.{form.literal_value}"
        generate = functools.partial(call_inner_loop, symbol, kinds)
        return kinds[-1](name, form, types.Tuple(kinds[:-1])), generate

    return intrinsic(prefer_literal=True)(define)


numpy_ufunc = inner_loops(np)
scipy_ufunc = inner_loops(scipy.special, lambertw=scipy.special._ufuncs._lambertw)


def fourier_symbol(name: str) -> str:
    """For a function beneath `scipy.fft`, which keeps its plans and writes where it is told."""
    library = "duccfft" if hasattr(scipy.fft, "_duccfft") else "pocketfft"
    function = getattr(importlib.import_module(f"scipy.fft._{library}.py{library}"), name)
    binding.add_symbol(f"s2sad_fourier_{name}", id(function))
    return f"s2sad_fourier_{name}"


FOURIER = {name: fourier_symbol(name) for name in ("c2c", "r2c", "c2r")}


@intrinsic
def fourier_into(typer: Any, target: Any, source: Any, shape: Any, options: Any) -> Any:
    """Transforms along the middle axis of `shape`, over `sqrt(shape[1]) ** scale`.

    The `options` are whether it goes forward, that scale, and the number of threads.
    If one buffer is real, the other has only the first half of the frequencies.
    """
    name = "2".join("c" if x.dtype in types.complex_domain else "r" for x in (source, target))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python, small = context.get_python_api(builder), ir.IntType(32)
        outer, n, inner = cgutils.unpack_tuple(builder, args[2])
        forward, scale, threads = cgutils.unpack_tuple(builder, args[3])

        def as_array(kind: Any, buffer: Any) -> Any:
            dtype = np.dtype(kind.dtype.name)
            is_half = dtype.kind == "c" and name != "c2c"
            length = builder.add(builder.lshr(n, WORD(1)), WORD(1)) if is_half else n
            lengths = cgutils.pack_array(builder, [outer, length, inner])
            data = context.make_array(kind)(context, builder, buffer).data
            places = cgutils.alloca_once_value(builder, lengths), python.pyobj(None), data
            described = small(3), *places, small(dtype.num), small(dtype.itemsize)
            return call_c(builder, "numba_ndarray_new", python.pyobj, *described)

        lock = python.gil_ensure()
        numbers = [*[n] * (name == "c2r"), forward, scale]
        form = context.insert_const_string(builder.module, f"N(n){'n' * len(numbers)}Nn")
        prototype = ir.FunctionType(python.pyobj, [python.pyobj, form.type], var_arg=True)
        call = cgutils.get_or_insert_function(builder.module, prototype, "PyObject_CallFunction")
        given = [as_array(source, args[1]), WORD(1), *numbers, as_array(target, args[0]), threads]
        result = builder.call(call, [address_of(builder, FOURIER[name]), form, *given])
        python.decref(result)
        python.gil_release(lock)
        cgutils.guard_memory_error(context, builder, result, "there is no room for a transform")

    three = types.UniTuple(types.int64, 3)
    return types.void(target, source, three, three), generate
