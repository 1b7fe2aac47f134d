"""Runs a kernel's NVVM IR on the CPU, one thread at a time.

Threads go in a shuffled order, which shows up most races. In a kernel with barriers each has a
stack of its own, and runs until its next barrier.
"""

import ctypes
import functools
import itertools
import math
import random
import re
import struct

import numpy as np
from llvmlite import binding

from .memory import POISON

_REGISTERS = [f"{name}.{axis}" for name in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
_WORDS = [*_REGISTERS, "arguments", "own", "scheduler", "barrier", "vote", "votes"]
_ARGUMENTS, _OWN, _SCHEDULER, _BARRIER, _VOTE, _VOTES = range(len(_REGISTERS), len(_WORDS))
_CONTEXT_BYTES, _STACK_BYTES, _MOST_SHARED, _MOST_THREADS = 2048, 2**18, 48 * 1024, 1024
_CASTS = [
    ("float_as_int", "float", "i32"),
    ("int_as_float", "i32", "float"),
    ("double_as_longlong", "double", "i64"),
]
_state = (ctypes.c_int64 * len(_WORDS))()
_libc = ctypes.CDLL(None)
_libc.swapcontext.argtypes = ctypes.c_void_p, ctypes.c_void_p
_libc.getcontext.argtypes = (ctypes.c_void_p,)
_libc.makecontext.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int


def _word(position):
    return f"ptr inttoptr (i64 {ctypes.addressof(_state) + 8 * position} to ptr)"


def _barrier(name, gives, takes, result=""):
    return f"""define {gives} @on_cpu.{name}({takes}) noinline {{
        %place = call ptr @llvm.returnaddress(i32 0)
        store volatile ptr %place, {_word(_BARRIER)}
        store volatile i32 {"%vote" if result else 0}, {_word(_VOTE)}
        %own = load volatile ptr, {_word(_OWN)}
        %scheduler = load volatile ptr, {_word(_SCHEDULER)}
        call i32 @swapcontext(ptr %own, ptr %scheduler)
        %votes = load volatile i32, {_word(_VOTES)}
        ret {gives} {result}
    }}"""


def _device_library():
    """The registers, the barriers, and what libdevice has but the C library has not."""
    parts = ["declare i32 @swapcontext(ptr, ptr)", "declare ptr @llvm.returnaddress(i32)"]
    for position, name in enumerate(_REGISTERS):
        body = f"%x = load volatile i32, {_word(position)}\n ret i32 %x"
        parts.append(f"define i32 @on_cpu.read.ptx.sreg.{name}() {{\n {body} }}")
    parts += (
        _barrier("barrier0", "void", ""),
        _barrier("barrier0.popc", "i32", "i32 %vote", "%votes"),
    )
    for name, old, new in _CASTS:
        body = f"%x = bitcast {old} %a to {new}\nret {new} %x"
        parts.append(f"define {new} @on_cpu.{name}({old} %a) {{\n{body} }}")
    for of, letter, suffix in (("float", "f", "f"), ("double", "d", "")):
        parts.append(f"declare {of} @fabs{suffix}({of})")
        size = f"%size = call {of} @fabs{suffix}({of} %a)"
        bodies = {
            f"{letter}add_rn({of} %a, {of} %b)": f"%x = fadd {of} %a, %b",
        }
        bits = f"f{32 if suffix else 64}"
        add = f"atomic.load.add.{bits}.p0{bits}(ptr %at, {of} %a)"
        bodies[add] = f"%x = atomicrmw fadd ptr %at, {of} %a monotonic"
        tests = {
            f"isnan{letter}": f"%t = fcmp uno {of} %a, %a",
            f"isinf{letter}": f"{size}\n%t = fcmp oeq {of} %size, 0x7FF0000000000000",
            "finitef"
            if suffix
            else "isfinited": f"{size}\n%t = fcmp olt {of} %size, 0x7FF0000000000000",
        }
        parts += (
            f"define {of} @on_cpu.{k} {{\n{body}\nret {of} %x }}" for k, body in bodies.items()
        )
        parts += (
            f"define i32 @on_cpu.{name}({of} %a) {{\n{body}\n%x = zext i1 %t to i32\nret i32 %x }}"
            for name, body in tests.items()
        )
    return "\n".join(parts)


@functools.cache
def _machine():
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.load_library_permanently("libm.so.6")
    return binding.Target.from_default_triple()


def _for_the_cpu(text, own):
    def renamed(found):
        return f"on_cpu.{found[2]}" if found[2] in own or found[1] == "llvm.nvvm." else found[2]

    text = re.sub(r"^target (triple|datalayout) = .*|^!nvvm.*", "", text, flags=re.MULTILINE)
    text = re.sub(r"(?<=@)\"?(llvm\.nvvm\.|__nv_)([\w.]+)\"?", renamed, text)
    return binding.parse_assembly(re.sub(r"(= )internal (addrspace\(3\))", r"\1weak \2", text))


class Kernel:
    def __init__(self, texts, name):
        module = binding.parse_assembly(_device_library())
        own = {function.name.removeprefix("on_cpu.") for function in module.functions}
        for text in texts:
            module.link_in(_for_the_cpu(text, own - {"fabs", "fabsf"}))
        self.has_barriers = any("nvvm.barrier" in text for text in texts)
        self.types = [str(argument.type) for argument in module.get_function(name).arguments]
        module.link_in(binding.parse_assembly(self._caller(name)))
        machine = _machine().create_target_machine(opt=0, jit=True)
        missing = [
            f.name
            for f in module.functions
            if f.is_declaration and not f.name.startswith("llvm.")
            if not binding.address_of_symbol(f.name) and not hasattr(_libc, f.name)
        ]
        assert not missing, f"the stand-in lacks {missing}"
        shared = {
            variable.name: machine.target_data.get_abi_size(variable.global_value_type)
            for variable in module.global_variables
            if "addrspace(3)" in str(variable)
        }
        assert sum(shared.values()) <= _MOST_SHARED, "too much shared memory"
        self._engine = binding.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self._shared = [(self._engine.get_global_value_address(k), n) for k, n in shared.items()]
        self._address = self._engine.get_function_address("run_thread")

    def _caller(self, name):
        lines = [f'declare void @"{name}"({", ".join(self.types)})', "define void @run_thread() {"]
        lines.append(f"%arguments = load volatile ptr, {_word(_ARGUMENTS)}")
        for k, of in enumerate(self.types):
            lines.append(f"%at{k} = getelementptr i64, ptr %arguments, i64 {k}")
            lines.append(f"%x{k} = load {of}, ptr %at{k}")
        given = ", ".join(f"{of} %x{k}" for k, of in enumerate(self.types))
        lines += f'call void @"{name}"({given})', f"store volatile i64 0, {_word(_BARRIER)}"
        return "\n".join([*lines, "ret void }"])

    def pointers_in(self, args):
        return [int(x) for x, of in zip(args, self.types, strict=True) if of == "ptr" and int(x)]

    def run(self, grid, block, dynamic_shared, args):
        assert min(*grid, *block) > 0 and math.prod(block) <= _MOST_THREADS, "an invalid launch"
        assert not dynamic_shared, "the stand-in lacks dynamic shared memory"
        words = (struct.pack("q", x) if isinstance(x, int) else bytes(x) for x in args)
        packed = ctypes.create_string_buffer(b"".join(word.ljust(8, b"\0") for word in words))
        _state[_ARGUMENTS], _state[6:12] = ctypes.addressof(packed), [*block, *grid]
        threads, blocks = (list(itertools.product(*map(range, x))) for x in (block, grid))
        shuffler, run_thread = random.Random(0), ctypes.CFUNCTYPE(None)(self._address)
        for _state[3:6] in shuffler.sample(blocks, len(blocks)):
            shuffler.shuffle(threads)
            for address, size in self._shared:
                ctypes.memset(address, POISON, size)
            if self.has_barriers:
                self._run_in_turns(threads)
            else:
                for _state[0:3] in threads:
                    run_thread()

    def _run_in_turns(self, threads):
        scheduler, *contexts = _contexts()
        waiting = list(zip(threads, contexts, strict=False))
        for _, context in waiting:
            _libc.getcontext(context)
            # In glibc's `ucontext_t`: where to go on returning, then the stack and its size.
            fields = (ctypes.c_int64 * 5).from_address(context)
            fields[1], fields[2], fields[4] = scheduler, context + _CONTEXT_BYTES, _STACK_BYTES
            _libc.makecontext(context, self._address, 0)
        _state[_SCHEDULER] = scheduler
        while waiting:
            places, votes, running, waiting = set(), 0, waiting, []
            for thread, context in running:
                _state[0:3], _state[_OWN] = thread, context
                _libc.swapcontext(scheduler, context)
                if _state[_BARRIER]:
                    places.add(_state[_BARRIER])
                    votes += bool(_state[_VOTE])
                    waiting.append((thread, context))
            assert len(places) <= 1, "the threads of a block wait at different barriers"
            _state[_VOTES] = votes


@functools.cache
def _contexts():
    """The scheduler's, and one for each thread. Each is followed by its stack."""
    size = _CONTEXT_BYTES + _STACK_BYTES
    _contexts.memory = np.zeros((_MOST_THREADS + 1) * size, np.uint8)
    return [_contexts.memory.ctypes.data + k * size for k in range(_MOST_THREADS + 1)]
