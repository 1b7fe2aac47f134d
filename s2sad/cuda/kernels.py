"""The derivative of a kernel, which is launched as the kernel is."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from s2sad import introspection
from s2sad.errors import Location
from s2sad.markers import Argnums, Request
from s2sad.runtime.cuda.foreign_arrays import outline
from s2sad.transforms import signatures

if TYPE_CHECKING:
    from s2sad.cuda.specialize import KernelSpecialiser
    from s2sad.emit.generate import Generated

_WORDS = {"reverse": ("adjoint", "shadows"), "forward": ("tangent", "tangents")}


def _three(lengths: Any) -> tuple[int, ...]:
    given = tuple(map(operator.index, lengths if isinstance(lengths, tuple | list) else [lengths]))
    if not 1 <= len(given) <= 3 or min(given) < 1:
        raise ValueError(f"a grid or a block has one to three positive lengths, not {lengths}")
    return (*given, 1, 1)[:3]


class KernelDerivative:
    def __init__(self, kernel: Any, argnums: Argnums, mode: str) -> None:
        self._function = getattr(kernel, "py_func", kernel)
        if not inspect.isfunction(self._function):
            raise TypeError(f"expected a @cuda.jit kernel, got {type(kernel).__name__}")
        self._mode, self._signature = mode, introspection.signature(self._function)
        signatures.check_argnums(argnums := signatures.normal_argnums(argnums), self._signature)
        self._chosen = signatures.chosen_names(argnums, self._signature)
        if len(set(self._chosen)) < len(self._chosen):
            raise ValueError("argnums names an argument twice")
        self.__name__ = f"{_WORDS[mode][0]}_{self._function.__name__}"

    @functools.cached_property
    def _specialiser(self) -> KernelSpecialiser:
        from s2sad.cuda.specialize import KernelSpecialiser

        (word, companions), code = _WORDS[self._mode], self._function.__code__
        keywords = [companions, "grid"]
        while not self._signature.parameters.keys().isdisjoint(keywords):
            keywords = [f"{name}_" for name in keywords]
        summary = (
            f"Launches the {word} of {code.co_name}. `{keywords[0]}` has one for each of "
            f"{', '.join(self._chosen)}; `{keywords[1]}` is (three lengths, three lengths, stream)."
        )
        request = Request("jit", None, is_kernel=True)
        given = self._function, request, "cuda", self.__name__, summary, Location.of(code)
        return KernelSpecialiser(*given, self._mode, self._chosen, keywords)

    def __getitem__(self, configuration: tuple[Any, ...]) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise ValueError(f"launch it as {self.__name__}[blocks, threads](...)")
        blocks, threads, stream = (*configuration, 0)[:3]
        return functools.partial(self._launch, (_three(blocks), _three(threads), stream))

    def forall(self, count: int, threads: int = 128, stream: Any = 0) -> Callable[..., None]:
        """A launch with at least `count` threads."""
        return self[max(-(-count // threads), 1), threads, stream]

    def __call__(self, *args: Any) -> None:
        raise ValueError(f"launch it as {self.__name__}[blocks, threads](...)")

    def _launch(self, grid: Any, *given: Any) -> None:
        from s2sad.driver.tracebacks import add_users_lines

        count, word = len(self._signature.parameters), _WORDS[self._mode][1]
        if len(given) != count + len(self._chosen):
            raise TypeError(
                f"{self.__name__} takes the kernel's {count} arguments and then {word} for "
                f"{', '.join(self._chosen)}, but was given {len(given)} in all"
            )
        args, companions = given[:count], given[count:]
        named = dict(zip(self._signature.parameters, args, strict=True))
        for name, companion in zip(self._chosen, companions, strict=True):
            shape, found = outline(named[name]).shape, outline(companion).shape
            is_summed = self._mode == "reverse" and not hasattr(named[name], "__len__")
            wanted = shape or ((1,) if is_summed else ())  # a number's shadow has one entry
            if found != wanted:
                raise ValueError(f"the {word[:-1]} of {name} must have shape {wanted}, not {found}")
        try:
            self._specialiser.launch(self._signature, args, companions, grid)
        except Exception as error:
            add_users_lines(error, self._specialiser.loc)
            raise

    def _generate(self, args: tuple[Any, ...]) -> Generated:
        own = args[: len(self._signature.parameters)]
        return self._specialiser.for_cuda(self._specialiser.bind(self._signature, own, {}))

    def source(self, *args: Any) -> str:
        """The generated module for kernel arguments like these, as text that stands alone."""
        return self._generate(args).text

    def ptx(self, *args: Any, cc: tuple[int, int] = (9, 0)) -> str:
        """The PTX of every kernel that a launch with such arguments runs. It needs no GPU."""
        from s2sad.driver.gpu import compile_ptx

        return "\n".join(compile_ptx([self._generate(args)], cc)[0])

    def __repr__(self) -> str:
        return f"<s2sad {self.__name__}{self._signature}>"


def adjoint(kernel: Any, argnums: Argnums = 0) -> KernelDerivative:
    """The reverse of `kernel`: launch it as `adj[blocks, threads](*args, *shadows)`.

    The arguments are as they were before the forward launch, and there is a shadow for each of
    `argnums`. That of an array that is only read is added to. That of a written array brings the
    cotangent of its final contents, and leaves with that of its initial contents. That of a
    number is an array of one entry. The written arrays themselves are scratch.
    """
    return KernelDerivative(kernel, argnums, "reverse")


def tangent(kernel: Any, argnums: Argnums = 0) -> KernelDerivative:
    """`kernel` in forward mode: launch it as `tan[blocks, threads](*args, *tangents)`.

    It does what `kernel` does, and writes the tangent of each written array among `argnums` too.
    """
    return KernelDerivative(kernel, argnums, "forward")
