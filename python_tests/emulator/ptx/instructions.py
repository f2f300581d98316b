"""One C statement for each PTX instruction."""

import re
from typing import NamedTuple

from emulator.ptx.operands import (
    address,
    bits_in,
    c_type,
    identifier,
    is_float,
    raw,
    read,
    registers,
    unsigned,
    write,
)

_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^",
}  # fmt: skip
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_FUNCTIONS = {
    "abs.f32": "__builtin_fabsf",
    "abs.f64": "__builtin_fabs",
    "ex2.f32": "__builtin_exp2f",
    "popc.b32": "__builtin_popcount",
    "clz.b32": "leading_zeros",
    "brev.b32": "reversed_bits",
    "prmt.b32": "permuted_bytes",
    "bmsk.b32": "bit_mask",
    "bfi.b32": "with_bit_field",
    "bfi.b64": "with_wide_bit_field",
}
_FIXED = {
    "ret": "return;",
    "exit": "return;",
    "trap": 'fault("trap", 0);',
    "membar": ";",
    "nanosleep": "yield();",
}
_TRANSLATORS = {}


class Instruction(NamedTuple):
    parts: list[str]  # such as ["ld", "shared", "u32"]
    operands: list[str]
    site: int  # tells barriers and memory accesses apart

    @property
    def name(self):
        return self.parts[0]

    @property
    def suffix(self):
        return self.parts[-1]

    @property
    def wrapping(self):
        """The type to compute in, where signed overflow must wrap."""
        return self.suffix if is_float(self.suffix) else unsigned(self.suffix)

    def sources(self, suffix=None):
        return [read(operand, suffix or self.suffix) for operand in self.operands[1:]]

    def result(self, value, suffix=None):
        return write(self.operands[0], suffix or self.suffix, value)

    def require(self, holds):
        if not holds:
            raise NotImplementedError(f"the emulator lacks {'.'.join(self.parts)}")


def translate(opcode, operands, site):
    found = re.findall(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*", operands)
    i = Instruction(opcode.split("."), [operand.strip() for operand in found], site)
    i.require("hi" not in i.parts and "cc" not in i.parts)
    i.require("wide" not in i.parts or i.name == "mul")
    return _FIXED.get(i.name) or _TRANSLATORS.get(i.name, _function)(i)


def _translates(*names):
    return lambda function: _TRANSLATORS.update(dict.fromkeys(names, function))


def _function(i):
    function = _FUNCTIONS.get(f"{i.name}.{i.suffix}")
    i.require(function)
    return i.result(f"{function}({', '.join(i.sources())})")


# Control, and threads that meet


@_translates("bra")
def _branch(i):
    return f"goto {identifier(i.operands[0])};"


@_translates("call")
def _call(i):
    result, function, arguments = (operand.strip("()") for operand in i.operands)
    return f"{function}({result}, {arguments});"


@_translates("bar")
def _barrier(i):
    if i.parts[1:] == ["sync"]:
        return f"barrier({i.site}, 0);"
    if i.parts[1:] == ["warp", "sync"]:
        return f"exchange({raw(i.operands[0])}, 0);"
    i.require(i.parts[1:] == ["red", "or", "pred"])
    return i.result(f"barrier({i.site}, {raw(i.operands[2])})")


@_translates("vote")
def _vote(i):
    vote, mask = map(raw, i.operands[1:])
    if "all" in i.parts:
        return i.result(f"!ballot({mask}, !{vote})")
    i.require("any" in i.parts or "ballot" in i.parts)
    return i.result(f"{'!!' if 'any' in i.parts else ''}ballot({mask}, {vote})")


@_translates("shfl")
def _shuffle(i):
    result, _, flag = map(identifier, i.operands[0].partition("|"))
    mode = {"up": "kUp", "down": "kDown", "bfly": "kButterfly", "idx": "kIndex"}[i.parts[2]]
    call = f"shuffle({mode}, {', '.join(map(raw, i.operands[1:]))}, &in_range)"
    return f"{{ u8 in_range; {result} = {call}; {f'{flag} = in_range;' if flag else ''} }}"


# Memory


def _access(i, place, count, kind, body):
    """Runs `body` with `memory` pointing at `count` checked values."""
    word = unsigned(i.suffix) if is_float(i.suffix) else c_type(i.suffix)
    is_shared, size = "shared" in i.parts, count * bits_in(i.suffix) // 8
    check = f"check_access((u64)memory, {size}, {kind}, {int(is_shared)}, {i.site});"
    pointer = f"{word}* memory = ({word}*){address(place, is_shared)};"
    is_private = "param" in i.parts or "local" in i.parts  # to the thread, and on its stack
    return f"{{ {pointer} {'' if is_private else check} {body} }}"


@_translates("ld")
def _load(i):
    targets = registers(i.operands[0])
    body = "".join(f"{identifier(r)} = memory[{n}];" for n, r in enumerate(targets) if r != "_")
    return _access(i, i.operands[1], len(targets), "kLoad", body)


@_translates("st")
def _store(i):
    values = registers(i.operands[1])
    body = "".join(f"memory[{n}] = {raw(r)};" for n, r in enumerate(values))
    return _access(i, i.operands[0], len(values), "kStore", body)


@_translates("atom")
def _atomic(i):
    updates = {
        "add": "before + given",
        "exch": "given",
        "max": "before > given ? before : given",
        "min": "before < given ? before : given",
    }
    i.require(not is_float(i.suffix) and i.parts[-2] in updates)
    body = (
        f"{c_type(i.suffix)} before = *memory, given = {read(i.operands[2], i.suffix)};"
        f"*memory = {updates[i.parts[-2]]}; {identifier(i.operands[0])} = before;"
    )
    return _access(i, i.operands[1], 1, "kAtomic", body)


# Registers


@_translates("mov", "cvta")
def _move(i):
    target, source = i.operands
    if "{" not in target + source:
        return f"{identifier(target)} = {'!!' if i.suffix == 'pred' else '(u64)'}{raw(source)};"
    pieces = registers(target if "{" in target else source)
    width = bits_in(i.suffix) // len(pieces)
    if "{" in source:
        shifted = (f"(u64)(u{width}){raw(r)} << {width * n}" for n, r in enumerate(pieces))
        return i.result(" | ".join(shifted))
    return "".join(
        f"{identifier(r)} = (u{width})({read(source, i.suffix)} >> {width * n});"
        for n, r in enumerate(pieces)
        if r != "_"
    )


@_translates("cvt")
def _convert(i):
    i.require(not {"rmi", "rpi", "rm", "rp", "rz"} & set(i.parts))
    (value,) = i.sources()
    for flag, step in (("rni", "__builtin_rint"), ("rzi", "__builtin_trunc"), ("sat", "saturate")):
        value = f"{step}({value})" if flag in i.parts else value
    return i.result(value, i.parts[-2])


@_translates("setp")
def _compare(i):
    test = i.parts[1]
    i.require(len(i.operands) == 3 and not (test == "ne" and is_float(i.suffix)))
    a, b = i.sources()
    if test in _COMPARISONS:
        return i.result(f"{a} {_COMPARISONS[test]} {b}", "pred")
    ordered = "0" if test == "nan" else f"{a} {_COMPARISONS[test.removesuffix('u')]} {b}"
    return i.result(f"__builtin_isunordered({a}, {b}) || {ordered}", "pred")


@_translates("selp")
def _select(i):
    target, a, b, choice = map(raw, i.operands)
    return f"{target} = {choice} ? {a} : {b};"


# Arithmetic


@_translates(*_OPERATORS)
def _binary(i):
    if "wide" in i.parts:
        wide = f"{i.suffix[0]}{2 * bits_in(i.suffix)}"
        return i.result(" * ".join(f"({wide}){value}" for value in i.sources()), wide)
    suffix = i.suffix if i.name in ("div", "rem") else i.wrapping
    return i.result(f" {_OPERATORS[i.name]} ".join(i.sources(suffix)), suffix)


@_translates("mad")
def _multiply_add(i):
    return i.result("{} * {} + {}".format(*i.sources(i.wrapping)), i.wrapping)


@_translates("fma")
def _fused_multiply_add(i):
    exact = "__builtin_fmaf" if i.suffix == "f32" else "__builtin_fma"
    return i.result(f"{'fma_rounded_down' if 'rm' in i.parts else exact}({', '.join(i.sources())})")


@_translates("min", "max")
def _extreme(i):
    i.require(not is_float(i.suffix))
    a, b = i.sources()
    return i.result(f"{a} {'<' if i.name == 'min' else '>'} {b} ? {a} : {b}")


@_translates("shl", "shr")
def _shift(i):
    value, by, bits = read(i.operands[1], i.suffix), read(i.operands[2], "u32"), bits_in(i.suffix)
    # C leaves a shift by the whole width undefined, and PTX clamps it.
    beyond = f"{value} >> {bits - 1}" if i.suffix[0] == "s" else "0"
    return i.result(f"{by} >= {bits} ? {beyond} : {value} {'<<' if i.name == 'shl' else '>>'} {by}")


@_translates("not")
def _invert(i):
    return i.result(("!" if i.suffix == "pred" else "~") + i.sources()[0])


@_translates("neg")
def _negate(i):
    return i.result("-" + i.sources(i.wrapping)[0], i.wrapping)


@_translates("rcp")
def _reciprocal(i):
    return i.result("1 / " + i.sources()[0])


@_translates("copysign")
def _copy_sign(i):
    sign, magnitude = i.sources()
    return i.result(f"__builtin_copysign({magnitude}, {sign})")
