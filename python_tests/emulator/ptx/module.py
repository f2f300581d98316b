"""A PTX module as one C file: a function for each kernel, and a table of the kernels."""

import re
from typing import NamedTuple

from emulator.ptx import instructions
from emulator.ptx.operands import bits_in, identifier, raw, unsigned

_FUNCTION = re.compile(
    r"^(?:\.visible |\.weak )?\.(?P<kind>entry|func)\s+(?:\([^)]*\)\s*)?(?P<name>[\w$]+)\s*"
    r"\((?P<parameters>[^)]*)\)(?P<directives>[^{;]*)(?P<opening>[{;])",
    re.MULTILINE,
)
_TOKEN = re.compile(
    r"\s*(?:(?P<brace>[{}])|(?P<table>[$\w]+):\s*\.branchtargets(?P<targets>[^;]*);"
    r"|(?P<label>[$\w]+):(?!:)|(?P<statement>[^;]*);)"
)
_VARIABLE = re.compile(r"(?:\.align (\d+) )?\.([bsuf]\d+)\s+([\w$]+)(?:\[(\d+)\])?$")
_TABLE = re.compile(
    r"^\.(?:global|const) \.align (\d+) \.b8 ([\w$]+)\[(\d+)\] = (\{[\d, ]*\});", re.MULTILINE
)


class Variable(NamedTuple):
    name: str
    bytes: int
    alignment: int

    @staticmethod
    def of(declaration):
        alignment, suffix, name, count = _VARIABLE.search(declaration.strip()).groups()
        size = bits_in(suffix) // 8
        return Variable(identifier(name), size * int(count or 1), int(alignment or size))


def _parameters(head):
    return [Variable.of(each) for each in head["parameters"].split(",") if each.strip()]


class _Translation:
    def __init__(self, ptx):
        self.ptx = re.sub(r"//.*", "", ptx)
        self.lines, self.kernels, self.shared_bytes = ['#include "runtime/device.h"'], [], 0

    def run(self):
        for declaration in re.findall(r"^\.shared[^;]*", self.ptx, re.MULTILINE):
            self.lines.append(self._shared(declaration))
        for alignment, name, size, values in _TABLE.findall(self.ptx):
            self.lines.append(f"TABLE({alignment}) {identifier(name)}[{size}] = {values};")
        # Functions come first, since any kernel may need their shared memory beside its own.
        heads = list(_FUNCTION.finditer(self.ptx))
        for head in (head for head in heads if head["kind"] == "func"):
            self._function(head)
        shared_by_all = self.shared_bytes
        for head in (head for head in heads if head["kind"] == "entry" and head["opening"] == "{"):
            self.shared_bytes = shared_by_all
            self._kernel(head)
        return "\n".join([*self.lines, "Kernel all_kernels[] = {", *self.kernels, "{0}};", ""])

    def _shared(self, declaration):
        """A shared variable is its offset in the block's shared memory."""
        name, size, alignment = Variable.of(declaration)
        offset = -(-self.shared_bytes // alignment) * alignment
        self.shared_bytes = offset + size
        return f"enum {{ {name} = {offset} }};"

    def _function(self, head):
        name, listed = identifier(head["name"]), (f", char* {p.name}" for p in _parameters(head))
        self.lines.append(f"static void {name}(char* func_retval0{''.join(listed)})")
        self.lines.append(head["opening"])
        if head["opening"] == "{":
            self._body(head.end())

    def _kernel(self, head):
        parameters = _parameters(head)
        function, bound = f"kernel{len(self.kernels)}", re.search(r"maxntid (\d+)", head[0])
        taken = "".join(f"char* {p.name} = parameters[{n}];" for n, p in enumerate(parameters))
        self.lines.append(f"static void {function}(void) {{ {taken}")
        self._body(head.end())
        sizes = ", ".join(str(each.bytes) for each in parameters)
        self.kernels.append(
            f'{{"{head["name"]}", {function}, {bound[1] if bound else 1024}, '
            f"{self.shared_bytes}, {len(parameters)}, {{{sizes}}}}},"
        )

    def _body(self, position):
        depth = 1
        while depth:
            token = _TOKEN.match(self.ptx, position)
            position = token.end()
            if token["brace"]:
                depth += 1 if token["brace"] == "{" else -1
                self.lines.append(token["brace"])
            elif token["table"]:
                labels = ", ".join(
                    f"&&{identifier(t.strip())}" for t in token["targets"].split(",")
                )
                self.lines.append(f"static void* {identifier(token['table'])}[] = {{{labels}}};")
            elif token["label"]:
                self.lines.append(f"{identifier(token['label'])}:;")
            else:
                self.lines.append(self._statement(" ".join(token["statement"].split())))

    def _statement(self, text):
        if text.startswith(".reg"):
            _, suffix, names = text.split(" ", 2)
            if many := re.fullmatch(r"(.*)<(\d+)>", names):
                names = ", ".join(f"{many[1]}{n}" for n in range(int(many[2])))
            return f"{unsigned(suffix[1:])} {identifier(names)};"
        if text.startswith(".shared"):
            return self._shared(text)
        if text.startswith((".param", ".local")):
            return "_Alignas(16) char {}[{}];".format(*Variable.of(text))
        if text.startswith(".pragma"):
            return ""
        guard, opcode, operands = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", text).groups()
        code = instructions.translate(opcode, operands, site=len(self.lines) + 1)
        return f"if ({raw(guard)}) {{ {code} }}" if guard else code


def translate(ptx):
    return _Translation(ptx).run()
