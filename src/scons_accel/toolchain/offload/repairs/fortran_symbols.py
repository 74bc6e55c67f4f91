"""The variables of a Fortran scope, from the symbols that `-fdump-fortran-original` lists.

symtree: 'grid'        || symbol: 'grid'
  type spec : (REAL 8)
  attributes: (VARIABLE  ALLOCATABLE DIMENSION DUMMY(INOUT))
"""

import re
from typing import NamedTuple

from scons_accel.toolchain.offload.repairs.tree import Type, Variable

_SYMBOL = re.compile(r"symtree: '(.*?)' *\|\| symbol: '(.*?)' *(from namespace)?")
#     (cells (REAL 4) POINTER DIMENSION (1 [0] AS_DEFERRED () () ))
_COMPONENT = re.compile(r"^ *\(([a-z]\w*) (\(.*?\))(.*)", re.MULTILINE)
_KINDS = {"INTEGER": "integer", "REAL": "real", "COMPLEX": "complex", "LOGICAL": "logical"}
_SEEN_ELSEWHERE = {"IN-COMMON", "USE-ASSOC", "TARGET", "POINTER", "VOLATILE", "IN-NAMELIST"}
_SEEN_ELSEWHERE |= {"ASSOCIATE-VAR", "BIND"}
_ALIASES = {"POINTER", "ASSOCIATE-VAR"}


class Declared(NamedTuple):
    type: Type
    """Of an element."""
    is_array: bool
    is_pointer: bool = False


def components(dump: str) -> dict[str, Declared]:
    """By name alone. Where derived types disagree, it is unknown and may be a pointer."""
    found: dict[str, Declared] = {}
    for name, kind, rest in _COMPONENT.findall(dump):
        declared = Declared(_type(kind), "DIMENSION" in rest, "POINTER" in rest or "CLASS" in kind)
        if found.setdefault(name, declared) != declared:
            is_pointer = declared.is_pointer or found[name].is_pointer
            found[name] = Declared(Type(), is_array=True, is_pointer=is_pointer)
    return found


def _type(text: str) -> Type:
    words = text.strip("() ").split() or [""]
    if words[0] in _KINDS:
        return Type(_KINDS[words[0]], int(words[1]), " ".join(words[:2]))
    return Type("struct" if words[0] in ("DERIVED", "CLASS") else "unknown")


class Symbols:
    """Those of one procedure, module or block."""

    def __init__(self, outer: "Symbols | None", *, is_block: bool = False) -> None:
        self.outer, self._is_block = outer, is_block
        self.variables: dict[str, Variable] = {}
        self.saved: set[Variable] = set()
        """Those that may keep their value from one call to the next."""
        self.has_construct_names: bool = bool(is_block and outer and outer.has_construct_names)
        self._elements: dict[Variable, Type] = {}
        self._latest: Variable | None = None

    def read(self, line: str) -> None:
        if symbol := _SYMBOL.match(line):
            self._latest = None if symbol[3] else Variable(symbol[1])
            # Two symbols of one name, renamed on use, cannot be told apart in the code.
            if self._latest and self.variables.setdefault(symbol[2], self._latest) != self._latest:
                self.variables[symbol[2]], self._latest = (
                    Variable(symbol[2], is_constant=True),
                    None,
                )
        elif line.startswith("Equivalence:"):
            for name in re.findall(r":([\w$]+)", line):
                self.has_alias(self.find(name))
        elif self._latest and line.startswith("type spec :"):
            self._latest.type = _type(line.partition(":")[2])
        elif self._latest and line.startswith("attributes:"):
            self._describe(self._latest, set(re.findall(r"[A-Z][A-Z-]*", line)))

    def _describe(self, variable: Variable, attributes: set[str]) -> None:
        self.has_construct_names |= "LABEL" in attributes and "@" not in variable.name
        variable.is_result = bool(attributes & {"DUMMY", "RESULT", "FUNCTION"})
        variable.is_result &= "VALUE" not in attributes
        variable.is_local = not variable.is_result and not attributes & _SEEN_ELSEWHERE
        variable.is_constant = bool(attributes & {"PARAMETER", "ASSOCIATE-VAR"})
        if "CRAY-POINTEE" in attributes:
            variable.storage = "cray"
        elif attributes & _ALIASES or {"TARGET", "DUMMY"} <= attributes:
            variable.storage = "any"
        else:
            variable.storage = "target" if "TARGET" in attributes else "own"
        if "DIMENSION" in attributes:
            self._elements[variable], variable.type = variable.type, Type("array")
        elif attributes & {"POINTER", "CRAY-POINTEE", "VOLATILE"} and variable.is_scalar:
            variable.type = Type()
        if "DUMMY" not in attributes:
            self.saved.add(variable)

    @staticmethod
    def has_alias(variable: Variable) -> None:
        """It is equivalenced, or is what an `associate` name stands for."""
        variable.is_local, variable.storage = False, "any"

    def find(self, name: str) -> Variable:
        if name in self.variables or not self.outer:
            return self.variables.setdefault(name, Variable(name))
        variable = self.outer.find(name)
        variable.is_local &= self._is_block  # Else it is the host's, and this procedure uses it.
        return variable

    def known(self, name: str) -> Variable | None:
        return self.variables.get(name) or (self.outer.known(name) if self.outer else None)

    def element_type(self, variable: Variable) -> Type:
        if variable in self._elements or not self.outer:
            return self._elements.get(variable, Type())
        return self.outer.element_type(variable)
