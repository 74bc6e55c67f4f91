"""The simple commands that a line of a recipe would run, found without running the line.

tree-sitter gives the line's structure. The shell itself gives the value of a word, and the outcome
of a test of strings, once the parser has shown that neither runs a program. Where a branch depends
on anything else, its commands are returned with that condition, for the caller to report.
Only a program that prints flags, such as pkg-config, is run, so that they keep their place.
"""

from __future__ import annotations

import enum
import functools
import glob
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

from scons_accel.system.process import ask
from scons_accel.system.shellwords import plain_words

_QUERY = re.compile(
    r"(?:`|\$\()\s*((?:/\S*/)?(?:[\w.+-]+-config|pkgconf|\w+ --?showme)\b.*?)\s*[`)]"
)
_LAUNCHERS = ("env", "time", "exec", "nice", "ccache", "sccache", "distcc", "scons-accel")
# Programs that are run for their exit status.
_PROBES = ("test", "[", "grep", "egrep", "cmp", "diff", "which", "type", "command", "pkg-config")
_FILE_TEST = re.compile(r"-([b-hkprstuwxGLNOS]|nt|ot|ef)")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_SEQUENCES = ("program", "compound_statement", "do_group", "variable_assignments")


@dataclass
class Command:
    words: list[str]
    folder: str
    text: str
    """As the recipe has it."""
    unknown: list[str] = field(default_factory=list)
    """The words left out because only running the line gives their value."""
    exported: list[str] = field(default_factory=list)
    """The NAME=VALUE that the line puts into the command's environment."""
    outputs: list[str] = field(default_factory=list)
    """The files that its output is redirected to."""
    condition: str = ""
    """What decides whether it runs, if that cannot be told now."""

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""


class _Status(enum.Enum):
    TRUE = enum.auto()
    FALSE = enum.auto()
    EXPECTED = enum.auto()
    """Of a command that does some work, and fails only if the build does."""
    UNKNOWN = enum.auto()


def commands(line: str, folder: str) -> list[Command]:
    """A line that cannot be parsed is one command with no words."""
    source = os.fsencode(line)
    root = _parser().parse(source).root_node
    if root.has_error:
        words = plain_words(line)  # The grammar stumbles over a few words that sh takes.
        return [Command(list(words or ()), folder, line.strip())]
    shell = _Shell(source, [], folder, {"HOME": os.path.expanduser("~")}, [], "")
    shell.run(root)
    return shell.found


@functools.cache
def _parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


@dataclass
class _Shell:
    source: bytes
    found: list[Command]
    folder: str
    variables: dict[str, str]
    exported: list[str]
    condition: str
    has_left: bool = False

    def run(self, node: Node, redirects: Sequence[Node] = ()) -> _Status:
        """`redirects` are those that follow the node. The grammar hangs them on a whole list."""
        parts = [child for child in node.named_children if child.type != "comment"]
        if self.has_left or node.type == "comment":
            return _Status.TRUE
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            return self.run(body, [*node.children_by_field_name("redirect"), *redirects])
        if node.type in _SEQUENCES:
            return self._sequence(parts, redirects)
        if node.type == "subshell":
            return self._subshell(self.condition)._sequence(parts, redirects)
        if node.type == "pipeline":
            for part in parts:
                status = self._subshell(self.condition).run(part, redirects)
            return status
        if node.type == "list":
            return self._list(node, parts[0], parts[-1], redirects)
        if node.type == "negated_command":
            opposite = {_Status.TRUE: _Status.FALSE, _Status.FALSE: _Status.TRUE}
            return opposite.get(self.run(parts[0], redirects), _Status.UNKNOWN)
        if node.type == "if_statement":
            return self._if(node, node.children, redirects)
        if node.type == "for_statement":
            return self._for(node, redirects)
        if node.type == "test_command":
            return self._test(node)
        if node.type == "command":
            return self._simple(node, redirects)
        if node.type in ("variable_assignment", "declaration_command"):
            return self._assign(node)
        self._perhaps(node, _descendants(node, "command"), redirects)  # case, while and the like
        return _Status.UNKNOWN

    def _text(self, first: Node, last: Node | None = None) -> str:
        return os.fsdecode(self.source[first.start_byte : (last or first).end_byte])

    def _subshell(self, condition: str) -> _Shell:
        variables, exported = dict(self.variables), list(self.exported)
        return replace(self, condition=condition, variables=variables, exported=exported)

    def _sequence(self, nodes: Sequence[Node], redirects: Sequence[Node]) -> _Status:
        status = _Status.TRUE
        for node in nodes:
            status = self.run(node, redirects)
        return status

    def _perhaps(self, test: Node, nodes: Sequence[Node], redirects: Sequence[Node]) -> None:
        """Follow a branch that may not be taken. What it changes is unknown from then on."""
        branch = self._subshell(self.condition or self._text(test))
        branch._sequence(nodes, redirects)
        self.variables = dict(self.variables.items() & branch.variables.items())
        self.exported = branch.exported
        if branch.has_left or branch.folder != self.folder:
            self.condition = branch.condition

    def _list(self, node: Node, left: Node, right: Node, redirects: Sequence[Node]) -> _Status:
        status = self.run(left)
        is_and = any(child.type == "&&" for child in node.children)
        if status is (_Status.FALSE if is_and else _Status.TRUE):
            return status
        if status is _Status.UNKNOWN or (status is _Status.EXPECTED and not is_and):
            self._perhaps(left, [right], redirects)
            return status
        return self.run(right, redirects)

    def _if(self, whole: Node, children: Sequence[Node], redirects: Sequence[Node]) -> _Status:
        """`children` are those of the `if`, or those of an `elif` and the clauses after it."""
        then = next(index for index, child in enumerate(children) if child.type == "then")
        tests = [child for child in children[:then] if child.is_named]
        rest = [child for child in children[then:] if child.is_named]
        clauses = [child for child in rest if child.type in ("elif_clause", "else_clause")]
        body = [child for child in rest if child not in clauses]
        status = self._sequence(tests, ())
        if status is _Status.TRUE:
            return self._sequence(body, redirects)
        if status is not _Status.FALSE:
            others = [part for clause in clauses for part in clause.named_children]
            self._perhaps(tests[-1] if tests else whole, [*body, *others], redirects)
            return _Status.UNKNOWN
        if clauses and clauses[0].type == "elif_clause":
            return self._if(whole, [*clauses[0].children, *clauses[1:]], redirects)
        return self._sequence(clauses[0].named_children if clauses else (), redirects)

    def _for(self, node: Node, redirects: Sequence[Node]) -> _Status:
        name, body = node.named_children[0], node.named_children[-1]
        items = Command([], self.folder, "")
        self._add_words(node.children_by_field_name("value"), items)
        if items.unknown:
            self._perhaps(node, [body], redirects)
            return _Status.UNKNOWN
        for word in items.words:
            for value in sorted(glob.glob(word, root_dir=self.folder)) or [word]:
                self.variables[self._text(name)] = value
                self.run(body, redirects)
        return _Status.EXPECTED

    def _test(self, node: Node) -> _Status:
        """The state of files at that point of a build is not known."""
        text = self._text(node)
        if _descendants(node, *_SUBSTITUTIONS) or text.startswith(("[[", "((")):
            return _Status.UNKNOWN
        words = self._expand(text.removeprefix("[").removesuffix("]"))
        if words and not text.startswith("["):
            words = words[1:]
        if words is None or any(map(_FILE_TEST.fullmatch, words)):
            return _Status.UNKNOWN
        status = ask(["/bin/sh", "-c", 'test "$@"', "sh", *words]).status
        return {0: _Status.TRUE, 1: _Status.FALSE}.get(status, _Status.UNKNOWN)

    def _assign(self, node: Node) -> _Status:
        for assignment in _descendants(node, "variable_assignment"):
            name, _, value = self._text(assignment).partition("=")
            words = None if _descendants(assignment, *_SUBSTITUTIONS) else self._expand(value)
            self.variables.pop(name, None)
            if words is not None:
                self.variables[name] = " ".join(words)
            if node.type == "declaration_command":
                self.exported.append(self._text(assignment))
        return _Status.TRUE

    def _simple(self, node: Node, redirects: Sequence[Node]) -> _Status:
        command = Command([], self.folder, self._text(node), condition=self.condition)
        command.exported += self.exported
        arguments = []
        for child in [*node.children, *redirects]:
            if child.type == "variable_assignment":
                command.exported.append(self._text(child))
            elif child.type == "file_redirect":
                # The grammar takes the arguments that follow a redirection for more of its files.
                files = child.children_by_field_name("destination")
                arguments += files[1:]
                if files and re.match(r"[1&]?>>?(?!&)", self._text(child)):
                    command.outputs += self._expand_nodes(files[:1]) or [self._text(files[0])]
            elif not child.type.endswith("_redirect"):
                arguments.append(child)
        self._add_words(arguments, command)
        if command.unknown and command.text.startswith(command.unknown[0]):
            command.words.clear()  # Not even the program is known.
        while command.program in _LAUNCHERS and command.words[1:]:
            del command.words[0]
            while re.match(r"\w+=", command.words[0]) and command.words[1:]:
                command.exported.append(command.words.pop(0))
        return self._carry_out(command, node)

    def _carry_out(self, command: Command, node: Node) -> _Status:
        program, arguments = command.program, command.words[1:]
        if program == "test":
            return self._test(node)
        if program == "cd":
            self.folder = os.path.normpath(os.path.join(self.folder, *arguments[:1]))
            if command.unknown:
                self.condition = self.condition or command.text
            return _Status.TRUE
        if program == "exit":
            # A branch that ends in an error is taken only by a build that fails.
            self.has_left = arguments == ["0"] or not self.condition
            return _Status.TRUE
        if program in ("break", "continue"):
            self.condition = self.condition or command.text
            return _Status.TRUE
        if program not in _PROBES or command.outputs not in ([], [os.devnull]):
            self.found.append(command)
        known = {"true": _Status.TRUE, ":": _Status.TRUE, "false": _Status.FALSE}
        return known.get(program, _Status.UNKNOWN if program in _PROBES else _Status.EXPECTED)

    def _add_words(self, nodes: Sequence[Node], command: Command) -> None:
        for parts in _adjacent(nodes):
            text = self._text(parts[0], parts[-1])
            query = _QUERY.fullmatch(text)
            if (words := _flags_from(query[1]) if query else self._expand_nodes(parts)) is None:
                command.unknown.append(text)
            else:
                command.words += words

    def _expand_nodes(self, parts: Sequence[Node]) -> Sequence[str] | None:
        if any(_descendants(part, *_SUBSTITUTIONS) for part in parts):
            return None
        return self._expand(self._text(parts[0], parts[-1]))

    def _expand(self, text: str) -> Sequence[str] | None:
        """None if the text needs a variable that the line has not set. Patterns stay patterns."""
        words = plain_words(text)
        return _ask_shell(text, self.folder, *self.variables.items()) if words is None else words


@functools.cache
def _ask_shell(text: str, folder: str, *variables: tuple[str, str]) -> Sequence[str] | None:
    script = f"PWD=$1; set --; printf '%s\\0' '' {text}"
    reply = ask(["/bin/sh", "-fuc", script, "sh", folder], dict(variables))
    return None if reply.status else reply.out.split("\0")[1:-1]


@functools.cache
def _flags_from(query: str) -> Sequence[str] | None:
    if not (argv := plain_words(query)) or not shutil.which(argv[0]):
        return None
    reply = ask(argv)
    return None if reply.status else reply.out.split()


def _adjacent(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """The nodes that make up each word."""
    word: list[Node] = []
    for node in nodes:
        if word and word[-1].end_byte != node.start_byte:
            yield word
            word = []
        word.append(node)
    if word:
        yield word


def _descendants(node: Node, *types: str) -> list[Node]:
    """The outermost nodes of these types, which may be the node itself."""
    if node.type in types:
        return [node]
    return [found for child in node.children for found in _descendants(child, *types)]
