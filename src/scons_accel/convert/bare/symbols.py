"""What one preprocessed source defines and needs."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import tree_sitter_c
import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from scons_accel.source.declarators import unwrapped
from scons_accel.source.fortran.facts import read_facts
from scons_accel.source.fortran.statements import Form, Include, statements

_C = Language(tree_sitter_c.language())
_CUDA = Language(tree_sitter_cuda.language())
_MAY_REPEAT = re.compile(r"\b(?:static|_*(?:force)?inline_*|constexpr|consteval|_*weak_*)\b")

_END = re.compile(
    r"end(?:(?:program|module|submodule|subroutine|function|procedure|blockdata|interface).*)?"
)
_INTERFACE = re.compile(r"(?:abstract)?interface(?:\w+(?:\(.*\))?)?")
_PROCEDURE = re.compile(r"\b(?:subroutine|function)\s+([a-z]\w*)")
_MODULE_PROCEDURE = re.compile(r"\s*module\s+procedure\s+(\w+)\s*")
_OTHER_UNIT = re.compile(r"module(\w+)|submodule\((\w+).*\)\w+|blockdata\w*")
_PROGRAM = re.compile(r"program[a-z]\w*")
_CALLED = re.compile(r"\bcall\s+(\w+)|\b([a-z]\w*)\s*\(")


@dataclass
class Symbols:
    """A Fortran module or submodule is named `module NAME`."""

    has_main: bool = False
    exports: dict[str, str] = field(default_factory=dict)
    """What no other source of its program may define: the symbol or signature, and its name."""
    defined: set[str] = field(default_factory=set)
    """Those names, and the functions that only this source or its modules' users can call."""
    needs: set[str] = field(default_factory=set)
    """What it seems to take from another source."""
    names: set[str] = field(default_factory=set)
    """The identifiers in C, C++ or CUDA code, other than in prototypes."""
    strings: list[str] = field(default_factory=list)
    kernels: set[str] = field(default_factory=set)


def of_c(text: str, own_lines: Collection[int], *, is_c: bool) -> Symbols:
    """`own_lines` are from the source itself. An included definition may be meant to repeat."""
    root = Parser(_C if is_c else _CUDA).parse(text.encode(errors="replace")).root_node
    symbols = Symbols()
    prototypes: set[str] = set()
    may_repeat: set[str] = set()
    aliases: dict[str, str] = {}
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type == "identifier":
            symbols.names.add(_text(node))
        elif node.type in ("string_literal", "concatenated_string"):
            symbols.strings.append("".join(re.findall(r'"((?:\\.|[^"\\])*)"', _text(node))))
        elif node.type == "declaration" and (declared := _prototypes(node)):
            prototypes.update(declared)
            if _MAY_REPEAT.search(_text(node)):  # The definition need not say so again.
                may_repeat.update(declared)
        else:
            if node.type in ("type_definition", "alias_declaration"):
                alias = node.child_by_field_name("declarator") or node.child_by_field_name("name")
                if not (meaning := _text(node.child_by_field_name("type"))).endswith("}"):
                    aliases[_text(alias)] = meaning
            stack += reversed(node.named_children)
    for node, scope, has_c_linkage in _file_scope(root, "", has_c_linkage=is_c):
        # `main() {}`, without its `int`, is misread as a call.
        function = _function(node.child_by_field_name("declarator"))
        name = _text(function[0] if function else node.child_by_field_name("function"))
        if scope + name == "main":
            symbols.has_main = True
        elif function:
            short = name.rpartition("::")[2]
            symbols.defined.add(short)
            if any(part.type == "__global__" for part in node.children):
                symbols.kernels.add(short)
            is_own = function[0].start_point.row in own_lines
            if is_own and name not in may_repeat and _is_external(node, *function):
                signature = scope + name + _parameters(function[1], aliases)
                symbols.exports[name if has_c_linkage else signature] = short
    symbols.needs = (prototypes & symbols.names) - symbols.defined
    return symbols


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _function(declarator: Node | None) -> tuple[Node, Node] | None:
    """The name and the declarator that has the parameters, if it declares a function."""
    chain = unwrapped(declarator) if declarator else []
    is_function = len(chain) > 1 and chain[-2].type == "function_declarator"
    return (chain[-1], chain[-2]) if is_function else None


def _prototypes(declaration: Node) -> list[str]:
    """None in a function's body, where `ifstream file(path);` has the same form."""
    if declaration.parent and declaration.parent.type == "compound_statement":
        return []
    functions = map(_function, declaration.children_by_field_name("declarator"))
    return [_text(function[0]) for function in functions if function]


def _file_scope(
    parent: Node, scope: str, *, has_c_linkage: bool
) -> Iterator[tuple[Node, str, bool]]:
    """The function definitions outside classes and templates, and what was misread as a call."""
    for node in parent.named_children:
        if node.type in ("function_definition", "call_expression"):
            yield node, scope, has_c_linkage
        elif node.type == "namespace_definition":
            if name := _text(node.child_by_field_name("name")):
                yield from _file_scope(node, f"{scope}{name}::", has_c_linkage=has_c_linkage)
        elif node.type == "linkage_specification":
            is_c = _text(node.child_by_field_name("value")) == '"C"'
            yield from _file_scope(node, scope, has_c_linkage=is_c)
        elif node.type in ("declaration_list", "expression_statement", "ERROR"):
            yield from _file_scope(node, scope, has_c_linkage=has_c_linkage)


def _is_external(definition: Node, name: Node, declarator: Node) -> bool:
    # `TEST(a, b) {}` is a macro from a header that is not installed.
    is_macro = not definition.child_by_field_name("type") and name.type == "identifier"
    before = (part for part in definition.children if part.end_byte <= declarator.start_byte)
    return not (
        is_macro or declarator.has_error or any(_MAY_REPEAT.search(_text(p)) for p in before)
    )


def _parameters(function: Node, aliases: Mapping[str, str]) -> str:
    """Their types, and what follows the list, such as `const`."""
    listed = function.child_by_field_name("parameters")
    types = []
    for parameter in listed.named_children if listed else []:
        declarator = parameter.child_by_field_name("declarator")
        name = _text(unwrapped(declarator)[-1]) if declarator else ""
        words = re.findall(r"\w+|\S", _text(parameter).partition("=")[0])
        is_named = name.isidentifier()
        types.append(" ".join(aliases.get(w, w) for w in words if not (is_named and w == name)))
    after = [_text(child) for child in function.named_children if child.type.endswith("qualifier")]
    return " ".join([f"({', '.join(t for t in types if t != 'void')})", *after])


def of_fortran(text: str, form: Form, include: Include) -> Symbols:
    facts = read_facts(text, form, include)
    symbols = Symbols(exports={f"module {name}": f"module {name}" for name in facts.defines})
    symbols.needs = {f"module {name}" for name in (*facts.uses, *facts.parents)}
    nesting: list[str] = []
    extended = ""  # The module whose separate procedures are defined here.
    for statement, _, _ in statements(text, form, include):
        packed = "".join(statement.split()).lstrip("0123456789")
        is_assignment = "=" in re.sub(r"\(.*\)", "", packed)
        in_interface = nesting[-1:] == ["interface"]
        if not packed:
            continue
        if _END.fullmatch(packed) and not is_assignment:
            # The `program` statement may be left out.
            symbols.has_main |= not nesting and packed in ("end", "endprogram")
            nesting = nesting[:-1]
        elif procedure := _PROCEDURE.search(statement):
            if not in_interface:
                symbols.defined.add(procedure[1])
            if not nesting:
                symbols.exports[f"{procedure[1]}_"] = procedure[1]
            elif not in_interface and "module" in statement[: procedure.start()].split():
                symbols.exports[f"{extended}::{procedure[1]}"] = procedure[1]
            nesting.append("procedure")
        elif _INTERFACE.fullmatch(packed) and not is_assignment:
            nesting.append("interface")
        elif (body := _MODULE_PROCEDURE.fullmatch(statement)) and nesting and not in_interface:
            symbols.exports[f"{extended}::{body[1]}"] = body[1]
            nesting.append("procedure")
        elif not nesting and (unit := _OTHER_UNIT.fullmatch(packed)):
            extended = unit[1] or unit[2]
            nesting.append("unit")
        elif not nesting and _PROGRAM.fullmatch(packed):
            symbols.has_main = True
            nesting.append("unit")
        else:
            symbols.needs.update(called or other for called, other in _CALLED.findall(statement))
    symbols.defined.update(symbols.exports.values())
    symbols.needs -= symbols.defined
    return symbols
