"""From the preprocessed text of a C or C++ file to the tree of `tree.py`."""

import re
from collections import deque
from collections.abc import Callable, Sequence

import tree_sitter_c
import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from scons_accel.toolchain.offload.repairs import tree
from scons_accel.toolchain.offload.repairs.c_expressions import Expressions
from scons_accel.toolchain.offload.repairs.c_scope import Scope, descendants, field, text_of
from scons_accel.toolchain.offload.repairs.c_types import Site, Types
from scons_accel.toolchain.offload.repairs.directive import COMPUTE, MAPPING, Directive, Place
from scons_accel.toolchain.offload.repairs.preprocessed import Preprocessed
from scons_accel.toolchain.offload.repairs.tree import Expression, Statement, Unit, Variable

_FUNCTIONS = ("function_definition", "lambda_expression")
_CONSTRUCTS = (*COMPUTE, "data", "host_data", "loop", "atomic")
_JUMPS = {
    "return_statement": "return",
    "break_statement": "break",
    "continue_statement": "continue",
    "goto_statement": "goto",
}
_PATH = re.compile(r"[\w.\->\s]+(?:\[[^:\]]*\][\w.\->\s]*)*")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def read(source: Preprocessed, *, is_c: bool, dump: Callable[[bytes], tuple[str, bool]]) -> Unit:
    """`dump` gives GCC's `-fdump-tree-original` of a text, and whether that had errors."""
    root, type_names = _parse(source.code(), is_c=is_c)
    functions: dict[Node, list[Directive]] = {}
    unit = Unit([], [])
    for directive in source.directives:
        node = root.descendant_for_byte_range(directive.place.start, directive.place.start + 1)
        if node and node.type.startswith("raw_string"):
            continue
        unit.directives.append(directive)
        while node and node.type not in _FUNCTIONS:
            node = node.parent
        if node:
            functions.setdefault(node, []).append(directive)
        elif directive.construct in COMPUTE:
            unit.unreadable(directive)
    types = Types(is_c=is_c)
    for reading in (Unit(unit.directives, []), unit):
        for function, directives in functions.items():
            scope = Scope(function)
            expressions = Expressions(scope, types, type_names, is_c=is_c)
            _Function(source, reading, scope, expressions, directives).read(function)
        if reading is not unit and types.has_questions:
            types.learn(*dump(source.without_directives(types.questions())))
    return unit


def _parse(code: bytearray, *, is_c: bool) -> tuple[Node, set[str]]:
    """The tree, and the names that are used as types.

    Macros put arguments in parentheses, and the parser takes `(i) + (j)` for a cast. So each such
    name that is no type loses its parentheses, and the text is parsed again.
    """
    parser = Parser(Language((tree_sitter_c if is_c else tree_sitter_cuda).language()))
    root = parser.parse(bytes(code)).root_node
    type_names, variables, casts = set(), set(), []
    for node in descendants(root):
        kind = field(node, "type")
        if node.type == "identifier":
            variables.add(node.text)
        elif node.type == "cast_expression":
            casts.append(node)
        elif kind and kind.type == "type_identifier" and node.type.endswith("declaration"):
            type_names.add(kind.text)
    type_names -= variables
    is_changed = False
    for cast in casts:
        name, value = cast.named_children[0], cast.named_children[-1]
        is_lone = [child.type for child in name.children] == ["type_identifier"]
        if is_lone and name.text not in type_names and code[value.start_byte] in b"+-*&":
            code[cast.children[0].start_byte] = code[cast.children[-2].start_byte] = ord(" ")
            is_changed = True
    root = parser.parse(bytes(code)).root_node if is_changed else root
    return root, {name.decode(errors="replace") for name in type_names if name}


class _Function:
    def __init__(
        self,
        source: Preprocessed,
        unit: Unit,
        scope: Scope,
        expressions: Expressions,
        directives: Sequence[Directive],
    ) -> None:
        self._source, self._unit, self._scope, self._expressions = source, unit, scope, expressions
        self._pending = deque(directives)
        self._around: list[Directive] = []
        self._is_in_region = self._are_loops_counted = False
        self._extents: dict[tuple[Directive, str], tuple[str, set[Variable]]] = {}

    def read(self, function: Node) -> None:
        body = self._statements(field(function, "body") or function.children[-1])
        self._scope.finish()
        for key, (extent, variables) in self._extents.items():
            if not variables & self._scope.changed:
                self._unit.listed[key] = self._unit.listed[key]._replace(extent=extent)
        for directive in self._pending:
            if directive.construct in COMPUTE:
                self._unit.unreadable(directive)
        self._unit.functions.append(body)

    def _statements(self, node: Node | None) -> list[Statement]:
        """The statement with the directives before it. A block gives its statements."""
        if node is None:
            return []
        before = self._standalone(node.start_byte)
        if self._pending and self._pending[0].place.end <= node.start_byte:
            return [*before, *self._construct(self._pending.popleft(), node)]
        if node.type == "compound_statement":
            with self._scope.nested():
                inner = [each for child in node.named_children for each in self._statements(child)]
                return [*before, *inner, *self._standalone(node.end_byte)]
        self._ask_at(node)
        statements = self._statement(node)
        if self._is_in_region and len(statements) == 1:
            statements[0].place = self._source.place(node.start_byte, node.end_byte)
        return [*before, *statements]

    def _ask_at(self, node: Node) -> None:
        site = None
        if node.type == "declaration":
            site = Site(node.end_byte, "anything")
        elif node.type.endswith("_statement"):
            site = Site(node.start_byte, "statement")
        self._expressions.site = site if self._is_in_region else None

    def _standalone(self, end: int) -> list[Statement]:
        statements = []
        while self._pending and self._pending[0].place.end <= end:
            if self._pending[0].construct in _CONSTRUCTS:
                break
            directive = self._pending.popleft()
            statements.append(self._clauses(directive, Site(directive.place.start, "anything")))
        return statements

    def _clauses(self, directive: Directive, site: Site) -> Statement:
        """Asks what the clauses list, and gives a statement that reads their bounds."""
        self._expressions.site = site
        lists = ("self", "host", "device") if directive.name == "update" else (*MAPPING, "delete")
        for item in directive.items(*lists) if directive.name != "declare" else ():
            key, path = (directive, item), item
            if not _PATH.fullmatch(item):
                path = f"{item.partition('[')[0]}[0]" if "][" in item else ""
            if path:
                self._unit.listed[key] = tree.Listed(self._expressions.type_of_item(path))
            if self._scope.is_declared(item):
                self._extents[key] = self._scope.declared_extent(self._scope.find(item))
        names = filter(self._scope.is_declared, directive.names_read())
        return tree.reading(map(self._scope.find, names))

    def _construct(self, directive: Directive, node: Node) -> list[Statement]:
        place = directive.place._replace(end=node.end_byte)
        is_in_routine = directive.name == "loop" and self._unit.routine_levels
        if (directive.construct in COMPUTE or is_in_routine) and not self._is_in_region:
            return self._region(directive, node, place)
        if directive.name in ("data", "host_data"):
            reads = self._clauses(directive, Site(directive.place.start, "statement"))
            self._around.append(directive)
            body = self._statements(node)
            self._around.pop()
            return [reads, *body]
        return self._directed(directive, node, place)

    def _directed(self, directive: Directive, node: Node, place: Place) -> list[Statement]:
        body = self._statements(node)
        if directive.is_loop and self._is_in_region and (loop := _uncounted(body)):
            body, loop.place = [loop], place
        if len(body) == 1 and body[0].place:
            body[0].place = place
        if directive.is_loop and len(body) == 1 and isinstance(body[0], tree.Loop):
            body[0].directive = directive
        elif directive.is_loop and self._is_in_region:
            self._are_loops_counted = False
        for statement in body if directive.name == "atomic" else ():
            if isinstance(statement, tree.Evaluate):
                statement.is_atomic = True
        return body

    def _region(self, directive: Directive, node: Node, place: Place) -> list[Statement]:
        reads = self._clauses(directive, Site(directive.place.start, "statement"))
        is_reached = self._expressions.is_reached()
        self._is_in_region = self._are_loops_counted = True
        if directive.is_loop:
            body = self._directed(directive, node, place)
        else:
            body = self._statements(node)
        self._is_in_region = False
        is_read = is_reached and not node.has_error
        # A template may have no instance.
        if (is_reached or self._expressions.has_errors) and not (
            is_read and self._are_loops_counted
        ):
            self._unit.unreadable(directive)
        if not is_read or (directive.construct == "kernels" and not self._are_loops_counted):
            return [reads, Statement((), [body])]
        around = [*self._around]
        return [reads, tree.Region((), [body], place, directive=directive, around=around)]

    def _statement(self, node: Node) -> list[Statement]:
        read, children = self._expressions.read, node.named_children
        if node.type == "expression_statement":
            return [tree.Evaluate([each]) for child in children for each in self._in_turn(child)]
        if node.type == "declaration":
            return self._declaration(node)
        if node.type in _JUMPS:
            values = [read(child) for child in children if child.type != "statement_identifier"]
            return [tree.Jump(values, kind=_JUMPS[node.type])]  # type: ignore[arg-type]
        if node.type == "labeled_statement":
            return [tree.Label(), *self._statements(children[-1])]
        if node.type == "for_statement":
            with self._scope.nested():
                return self._for(node)
        condition = field(node, "condition")
        inner = [each.type for each in condition.named_children] if condition else []
        if condition and len(inner) == 1 and inner != ["declaration"]:
            if node.type in ("while_statement", "do_statement"):
                return [tree.Repeat([read(condition)], [self._statements(field(node, "body"))])]
            if node.type == "if_statement":
                test, then = read(condition), self._statements(field(node, "consequence"))
                otherwise = field(node, "alternative")
                other = self._statements(otherwise.named_children[-1]) if otherwise else []
                return [tree.If([test], [then, other])]
        return [self._other(node)]

    def _other(self, node: Node) -> Statement:
        """Such as `switch`, `try` and a range's `for`."""
        expressions, blocks = [], list[list[Statement]]()
        with self._scope.nested():
            for child in node.named_children:
                if child == field(node, "declarator"):
                    variable = self._scope.declare(child, is_automatic=True)
                    blocks.append([tree.Declare(variable=variable)])
                elif node.type == "switch_statement" and child.type == "compound_statement":
                    blocks += [[self._case(case)] for case in child.named_children]
                elif child.type.endswith(("_statement", "_clause", "declaration", "_loop")):
                    blocks.append(self._statements(child))
                else:
                    self._expressions.site = None
                    expressions.append(self._expressions.unknown(child))
        return Statement(expressions, blocks)

    def _case(self, case: Node) -> Statement:
        parts = case.named_children if case.type == "case_statement" else [case]
        parts = [part for part in parts if part != field(case, "value")]
        body = [each for part in parts for each in self._statements(part)]
        return tree.Repeat((), [body])  # It may not run, and `break` leaves it.

    def _in_turn(self, node: Node | None) -> list[Expression]:
        if node and node.type == "comma_expression":
            return [each for child in node.named_children for each in self._in_turn(child)]
        return [self._expressions.read(node)] if node else []

    def _declaration(self, node: Node) -> list[Statement]:
        words = {text_of(it) for it in node.children if it.type == "storage_class_specifier"}
        is_automatic, statements = words <= {"register", "auto"}, list[Statement]()
        for declarator in node.children_by_field_name("declarator"):
            parts = list(descendants(declarator))
            value = field(declarator, "value")
            sizes = [size for part in parts if (size := field(part, "size")) and size.is_named]
            reads = [self._expressions.read(each) for each in sizes]
            first = self._expressions.read(value) if value else None
            variable = self._scope.declare(declarator, is_automatic=is_automatic)
            if not is_automatic:
                continue
            if any(part.type == "function_declarator" for part in parts[:2]):  # Or `T x(a, b);`
                reads.append(self._expressions.unknown_names(declarator))
            statements.append(tree.Declare(reads, variable=variable))
            if first and variable.is_reference:
                self._expressions.escapes(first)
                statements.append(Statement([Expression("unknown", (first,))]))
            elif first and (target := self._expressions.name(variable.name)).variable:
                # Else it is a constant, whose uses become its value.
                assignment = Expression("=", (target, first), None, target.type)
                statements.append(tree.Evaluate([assignment]))
        return statements

    def _for(self, node: Node) -> list[Statement]:
        body, start = field(node, "body"), field(node, "initializer")
        if self._is_in_region and body:
            self._expressions.site = Site(body.start_byte, "statement")
        declares = bool(start and start.type == "declaration")
        if start and declares:
            first = self._declaration(start)
        else:
            first = [tree.Evaluate([each]) for each in self._in_turn(start)]
        tests = self._in_turn(field(node, "condition"))
        updates = self._in_turn(field(node, "update"))
        block = self._statements(body)
        is_simple = len(first) == 1 + declares and len(tests) == len(updates) == 1
        if is_simple and (loop := _counted(first[-1].expressions, tests[0], updates[0], block)):
            loop.declares = declares
            return [loop]
        return [*first, tree.Repeat([*tests, *updates], [block])]


def _uncounted(statements: Sequence[Statement]) -> tree.Loop | None:
    """A `for` over pointers or iterators. Its loop directive says that it has an index."""
    kinds = [type(each) for each in statements]
    if kinds not in ([tree.Evaluate, tree.Repeat], [tree.Declare, tree.Evaluate, tree.Repeat]):
        return None
    (start,), repeat = statements[-2].expressions, statements[-1]
    if start.operator != "=" or not (index := start.operands[0].variable):
        return None
    controls = (part.variable for each in repeat.expressions for part in each.walk())
    (limit,) = tree.reading(each for each in controls if each and each is not index).expressions
    declares = kinds[0] is tree.Declare
    bounds = [start.operands[1], limit]
    return tree.Loop(bounds, repeat.blocks, variable=index, step=0, declares=declares)


def _counted(
    start: Sequence[Expression], test: Expression, update: Expression, body: list[Statement]
) -> tree.Loop | None:
    """A loop in the form that OpenACC calls canonical."""
    if len(start) != 1 or start[0].operator != "=" or update.operator != "=":
        return None
    (index, first), (target, following) = start[0].operands, update.operands
    if not index.variable or index.type.kind != "integer" or target != index:
        return None
    if test.operator not in _MIRRORED or following.operator not in ("+", "-"):
        return None
    comparison, (left, limit) = test.operator, test.operands
    if left != index:
        comparison, left, limit = _MIRRORED[comparison], limit, left
    if left != index or following.operands[0] != index or len(following.operands) != 2:
        return None
    size, sign = following.operands[1], 1 if comparison.startswith("<") else -1
    if {limit.type.kind, size.type.kind} != {"integer"}:
        return None
    step = size.value * int(f"{following.operator}1") if isinstance(size.value, int) else 0
    if not comparison.endswith("="):
        limit = tree.operation("-", [limit, tree.integer(sign)], f"({limit.text}) - ({sign})")
    if step * sign < 0:
        return None
    bounds = [first, limit] if step else [first, limit, size]
    return tree.Loop(bounds, [body], variable=index.variable, step=step)
