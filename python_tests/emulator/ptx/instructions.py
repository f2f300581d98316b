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
_COMPARISONS |= {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_ROUNDINGS = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}
_FUNCTIONS = {
    "abs.f32": "__builtin_fabsf",
    "abs.f64": "__builtin_fabs",
    "abs.s16": "__builtin_abs",
    "abs.s32": "__builtin_abs",
    "abs.s64": "__builtin_llabs",
    "ex2.f32": "__builtin_exp2f",
    "lg2.f32": "__builtin_log2f",
    "tanh.f32": "__builtin_tanhf",
    "sqrt.f32": "__builtin_sqrtf",
    "sqrt.f64": "__builtin_sqrt",
    "rsqrt.f32": "1 / __builtin_sqrtf",
    "rsqrt.f64": "1 / __builtin_sqrt",
    "bfe.u32": "bit_field",
    "bfe.u64": "bit_field",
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
    "fence": ";",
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
    i.require(not {"cc", "f16x2", "bf16", "bf16x2"} & set(i.parts))
    i.require(not {"hi", "wide"} & set(i.parts) or i.name in ("mul", "mad", "setp"))
    code = _FIXED.get(i.name) or _TRANSLATORS.get(i.name, _function)(i)
    for mode in _ROUNDINGS.keys() & i.parts:
        i.require("f16" not in i.parts)
        # The registers pass through memory, which keeps the step between the changes of mode.
        held = "".join(f'asm volatile("" : "+m"({r}) :: "memory");' for r in _registers_of(i))
        code = f"fesetround({_ROUNDINGS[mode]}); {held} {code} {held} fesetround(FE_TONEAREST);"
    return code


def _registers_of(i):
    return [identifier(operand) for operand in i.operands if operand.startswith("%")]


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


@_translates("brx")
def _branch_by_table(i):
    return f"goto *{identifier(i.operands[1])}[{raw(i.operands[0])}];"


@_translates("call")
def _call(i):
    operands = i.operands if i.operands[0].startswith("(") else ["0", *i.operands]
    result, function, *arguments = (operand.strip("( )") for operand in operands)
    i.require(len(arguments) < 2)  # a call through a pointer also names a prototype
    return f"{identifier(function)}({', '.join(filter(None, [result, *arguments]))});"


@_translates("bar", "barrier")
def _barrier(i):
    if i.parts[1:] == ["sync"]:
        i.require(i.operands == ["0"])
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
    space = "kShared" if is_shared else "kGlobal" if "global" in i.parts else "kGeneric"
    check = f"check_access((u64)memory, {size}, {kind}, {space}, {i.site});"
    pointer = f"{word}* memory = ({word}*){address(place, is_shared)};"
    is_plain = {"param", "local"} & set(i.parts) and "%" not in place  # a variable, by its name
    return f"{{ {pointer} {'' if is_plain else check} {body} }}"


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
    update = next((updates[part] for part in i.parts if part in updates), None)
    i.require(update and not is_float(i.suffix))
    body = (
        f"{c_type(i.suffix)} before = *memory, given = {read(i.operands[2], i.suffix)};"
        f"*memory = {update}; {identifier(i.operands[0])} = before;"
    )
    return _access(i, i.operands[1], 1, "kAtomic", body)


# Registers


@_translates("cvta")
def _convert_address(i):
    """Only shared memory has addresses of its own: offsets."""
    shift = f" {'-' if 'to' in i.parts else '+'} (u64)shared_memory" if "shared" in i.parts else ""
    return i.result(f"(u64){raw(i.operands[1])}{shift}")


@_translates("mov")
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
    (value,) = i.sources()
    for flag, step in {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}.items():
        value = f"__builtin_{step}({value})" if flag in i.parts else value
    return i.result(f"saturate({value})" if "sat" in i.parts else value, i.parts[-2])


@_translates("setp")
def _compare(i):
    test = i.parts[1]
    i.require(len(i.operands) == 3 and "|" not in i.operands[0])
    a, b = i.sources()
    if test == "ne" and is_float(i.suffix):
        return i.result(f"__builtin_islessgreater({a}, {b})", "pred")
    if test == "num":
        return i.result(f"!__builtin_isunordered({a}, {b})", "pred")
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
    if {"wide", "hi"} & set(i.parts):
        return _long_product(i)
    suffix = i.suffix if i.name in ("div", "rem") else i.wrapping
    return i.result(f" {_OPERATORS[i.name]} ".join(i.sources(suffix)), suffix)


def _long_product(i):
    """The whole product or its upper half, plus a third operand if there is one."""
    bits = bits_in(i.suffix)
    wide = f"{i.suffix[0]}{2 * bits}"
    product = " * ".join(f"({wide}){value}" for value in i.sources()[:2])
    product, suffix = (f"({product} >> {bits})", i.suffix) if "hi" in i.parts else (product, wide)
    return i.result(" + ".join([product, *(read(r, suffix) for r in i.operands[3:])]), suffix)


@_translates("mad")
def _multiply_add(i):
    if {"wide", "hi"} & set(i.parts):
        return _long_product(i)
    return i.result("{} * {} + {}".format(*i.sources(i.wrapping)), i.wrapping)


@_translates("fma")
def _fused_multiply_add(i):
    return i.result(f"__builtin_fma{'f' if i.suffix == 'f32' else ''}({', '.join(i.sources())})")


@_translates("min", "max")
def _extreme(i):
    i.require("NaN" not in i.parts)
    a, b = i.sources()
    if is_float(i.suffix):
        return i.result(f"__builtin_f{i.name}({a}, {b})")
    return i.result(f"{a} {'<' if i.name == 'min' else '>'} {b} ? {a} : {b}")


@_translates("shl", "shr")
def _shift(i):
    value, by, bits = read(i.operands[1], i.suffix), read(i.operands[2], "u32"), bits_in(i.suffix)
    # C leaves a shift by the whole width undefined, and PTX clamps it.
    beyond = f"{value} >> {bits - 1}" if i.suffix[0] == "s" else "0"
    return i.result(f"{by} >= {bits} ? {beyond} : {value} {'<<' if i.name == 'shl' else '>>'} {by}")


@_translates("bfind")
def _find_highest_bit(i):
    i.require(i.suffix == "u32")
    (value,) = i.sources()
    place = f"{'' if 'shiftamt' in i.parts else '31 - '}leading_zeros({value})"
    return i.result(f"{value} ? {place} : ~0u")


@_translates("shf")
def _funnel_shift(i):
    low, high, by = i.sources()
    by = f"({by} & 31)" if "wrap" in i.parts else f"({by} > 32 ? 32 : {by})"
    pair = f"((u64){high} << 32 | {low})"
    return i.result(f"{pair} << {by} >> 32" if "l" in i.parts else f"{pair} >> {by}")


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
