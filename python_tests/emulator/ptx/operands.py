"""PTX operands as C expressions. Each register holds raw bits, which a type suffix interprets."""

import re

_SPECIAL_REGISTERS = {
    "%tid.x": "current->x",
    "%tid.y": "current->y",
    "%ntid.x": "block_width",
    "%ntid.y": "block_height",
    "%ctaid.x": "block_number",
    "%nctaid.x": "num_blocks",
    "%tid.z": "0",
    "%ntid.z": "1",
    "%ctaid.y": "0",
    "%ctaid.z": "0",
    "%nctaid.y": "1",
    "%nctaid.z": "1",
    "%envreg1": "0",  # with the next, the grid barrier's address: without one it traps
    "%envreg2": "0",
    "%laneid": "(current->id & 31)",
    "%lanemask_le": "(~0u >> (31 - (current->id & 31)))",
    "%lanemask_ge": "(~0u << (current->id & 31))",
    "WARP_SZ": "32",
}


def bits_in(suffix):
    return 8 if suffix == "pred" else int(suffix[1:])


def is_float(suffix):
    return suffix[0] == "f"


def unsigned(suffix):
    """The C type of a register with this suffix."""
    return f"u{bits_in(suffix)}"


def c_type(suffix):
    if is_float(suffix):
        return "double" if suffix == "f64" else "float"
    return suffix if suffix[0] == "s" else unsigned(suffix)


def identifier(name):
    return name.replace("%", "r_").replace("$", "_").replace(".", "_")


def raw(operand):
    """The operand's bits."""
    if operand in _SPECIAL_REGISTERS:
        return _SPECIAL_REGISTERS[operand]
    if re.fullmatch(r"0[fF][0-9A-Fa-f]{8}|0[dD][0-9A-Fa-f]{16}", operand):
        return f"0x{operand[2:]}ULL"
    if re.match(r"-?\d", operand):
        return operand.rstrip("U") + "ULL"
    return identifier(operand)  # a predicate's leading ! means the same in C


def read(operand, suffix):
    if is_float(suffix):
        return f"{suffix}_from_bits({raw(operand)})"
    return f"(({c_type(suffix)})({raw(operand)}))"


def write(operand, suffix, value):
    convert = f"bits_of_{suffix}" if is_float(suffix) else f"({c_type(suffix)})"
    return f"{identifier(operand)} = {convert}({value});"


def registers(operand):
    """Those of a vector such as {%r1, %r2}, or the single one."""
    return [part.strip() for part in operand.strip("{}").split(",")]


def address(operand, is_shared):
    base, _, offset = operand.strip("[]").partition("+")
    place = f"{raw(base)} + {offset or 0}"
    return f"((u64)shared_memory + (u32)({place}))" if is_shared else f"((u64){place})"
