"""A net declared as its diagram reads: typed variables, d, star, links, balances, conditions."""

import ast
import re
from collections.abc import Collection

from ..dec import Form, FormTypeError, InputError
from ..dec.forms import describe, with_form
from .algebra import linear_combination, times
from .expressions import Parser, atom, refuse, statements, tree, unknown
from .functions import Factor, Monomial, Polynomial, arguments, renamed
from .net import (
    EVERY,
    Basis,
    Coboundary,
    Link,
    Net,
    Relation,
    Slot,
    Variable,
    at_component,
    components_of,
)
from .terms import Column

_DEGREES = {"points": 0, "instants": 0, "edges": 1, "intervals": 1, "faces": 2}
_CODIMENSIONS = {"cells": 0, "intervals": 0, "faces": 1, "instants": 1, "edges": 2}
_IN_TIME = ("instants", "intervals")
_SHAPES = {"vector": (EVERY,), "tensor": (EVERY, EVERY)}
_DECLARATION = re.compile(r"(measured\s+)?(\w+)\s*(?::([^\[\]]*))?(?:\[([^=]*)\])?")
_PLACE = re.compile(r"\s+(?:on|at)\s+(?:the\s+)?(boundary|start|end|[xyz]\s*m(?:in|ax))$")
_SETTINGS = ("spaces", "each", "speed")


def is_diagram(text: str) -> bool:
    return any(line.startswith("measured ") for line in statements(text))


def parse_diagram(text: str, space: str = "xyz", links: Collection[str] | None = None) -> Net:
    """The net that a text declares, over `space` and time unless it names its own spaces."""
    lines, settings = [], {}
    for line in statements(text):
        key, colon, rest = line.partition(":")
        if colon and key.strip() in _SETTINGS:
            settings[key.strip()] = [part.strip() for part in rest.split(",")]
        else:
            lines.append(line)
    spaces = tuple(settings.get("spaces", (space, "t")))
    letters = "".join(spaces)
    if len(set(letters)) < len(letters) or not re.fullmatch("[a-z]+", letters):
        raise InputError("spaces need a letter of their own for each direction, as in: xy, t")
    parser = _Diagram(spaces, links, settings.get("speed", ["1"])[0])
    for line in lines:
        parser.read(line)
    if undefined := parser.pending:
        raise InputError(f"{min(undefined)} is declared, but neither measured nor defined")
    variables, relations = tuple(parser.variables.values()), tuple(parser.relations)
    return Net(spaces, variables, relations, frozenset(settings.get("each", ())))


class _Diagram(Parser):
    operators = ("d", "dt", "star")

    def __init__(self, spaces: tuple[str, ...], links: Collection[str] | None, speed: str) -> None:
        super().__init__("".join(spaces).replace("t", ""), links)
        self.spaces, self.speed = spaces, speed
        self.variables: dict[str, Variable] = {}
        self.relations: list[Relation] = []
        self.pending: set[str] = set()
        self._unknowns: set[str] = set()
        # A declared type, or one that d or star gave, cannot change without a link.
        self._firm: set[str] = set()

    def read(self, line: str) -> None:
        if declaration := _DECLARATION.fullmatch(line):
            return self._declare(*declaration.groups())
        place = _PLACE.search(line)
        left, *rest = re.split(r"(\+?=)", line[: place.start()] if place else line)
        if len(rest) != 2:
            raise InputError(f"{line!r} is neither a declaration nor one equation")
        target, value = tree(left), tree(rest[1])
        head = target.value if isinstance(target, ast.Subscript) else target
        name = head.id if isinstance(head, ast.Name) else None
        fresh = name not in self.variables or name in self.pending
        if name and not place and (fresh or rest[0] == "+="):
            return self._define(name, self._index(target), value)
        balance = linear_combination([(self.pointwise(target), 1), (self.pointwise(value), -1)])
        count = sum(variable.role == "balance" for variable in self.variables.values())
        name = line if place else f"balance {count + 1}"
        variable = self._like(name, balance)._replace(role="balance")
        self._link(variable._replace(place=place[1].replace(" ", "") if place else ""), balance)

    def name(self, name: str) -> Column:
        if name in self.pending:
            raise InputError(f"{name} is used before it is defined")
        if name in (*self.space, "t"):
            pointwise = (Form(0),) * len(self.spaces)
            self.variables.setdefault(name, Variable(name, pointwise, "measured"))
        if name in self.variables:
            return atom(Slot(name, EVERY if self._is_vector(name) else ""))
        self._refuse_derivative(name)
        self._unknowns.add(name)
        return unknown(name)

    def indexed(self, node: ast.Subscript, name: str) -> Column:
        self.name(name)
        index = self._index(node)
        return atom(Slot(name, index)) if name in self.variables else unknown(f"{name}[{index}]")

    def operator(self, node: ast.Call, name: str) -> Column:
        if (label := ast.unparse(node)) not in self.variables:
            self._operate(label, node, name)
        return self.name(label)

    def _declare(
        self, measured: str | None, name: str, words: str | None, unit: str | None
    ) -> None:
        self._check_fresh(name)
        forms, shape, fields = {}, (), []
        for word in filter(None, (" ".join(each.split()) for each in (words or "").split(","))):
            if given := re.fullmatch(r"(\w+) ?= ?(-?) ?(\w+)", word):
                fields.append((given[1], given[3], -1.0 if given[2] else 1.0))
            elif word in _SHAPES or re.fullmatch(r"[1-9]( ?x ?[1-9])*", word):
                shape = _SHAPES.get(word) or tuple("012345678"[: int(n)] for n in word.split("x"))
            elif free := [i for i in range(len(self.spaces)) if i not in forms]:
                in_time = [i for i in free if self.spaces[i] == "t" and word.endswith(_IN_TIME)]
                factor = (in_time or free)[0]
                forms[factor] = _form_named(word, len(self.spaces[factor]))
            else:
                raise InputError(f"{name} has more kinds of cell than the net has spaces")
        # A space that is not mentioned adds points, or the dual cells around them.
        dual = any(form.dual for form in forms.values())
        form_type = tuple(
            forms.get(i, Form(len(s) * dual, dual)) for i, s in enumerate(self.spaces)
        )
        role = "measured" if measured else "latent"
        self.variables[name] = Variable(name, form_type, role, shape, unit, tuple(fields))
        if odd := {each for each, _, _ in fields} - set(self._components(name)):
            raise FormTypeError(f"{name} ({describe(form_type)}) has no component {min(odd)!r}")
        if not measured:
            self.pending.add(name)
            self._firm.add(name)

    def _refuse_derivative(self, name: str) -> None:
        if name.rpartition("_")[0] in self.variables and re.search("_[xyzt]+$", name):
            raise InputError(f"in a diagram, write {name} with d() and dt()")

    def _check_fresh(self, name: str) -> None:
        self._refuse_derivative(name)
        if name in self.variables or name in (*self.space, "t", "pi"):
            raise InputError(f"the name {name} is taken")
        if name in self._unknowns:
            raise InputError(f"{name} is used before it is defined")

    def _define(self, name: str, index: str, value: ast.expr) -> None:
        if name not in self.variables and not index and isinstance(value, ast.Call):
            operator = ast.unparse(value.func)
            if operator in self.operators and value.args and not value.keywords:
                self._check_fresh(name)
                return self._operate(name, value, operator)
        function = self.pointwise(value)
        if name not in self.variables:
            self._check_fresh(name)
            self.variables[name] = self._like(name, function, index)
        elif self.variables[name].role != "latent":
            raise InputError(f"{name} is measured, so nothing can be added to it")
        self.pending.discard(name)
        self._link(self.variables[name], function, index)

    def _operate(self, name: str, node: ast.Call, operator: str) -> None:
        argument, *within = node.args
        letters = ["t"] if operator == "dt" else [ast.unparse(each) for each in within]
        factors = [i for i, space in enumerate(self.spaces) if set(letters) & set(space)]
        if len(factors) < len(letters) or (operator == "dt" and "t" not in self.spaces):
            refuse(node, f"names no space of this net ({', '.join(self.spaces)})")
        function = self.pointwise(argument)
        source = self._like(ast.unparse(argument), function)
        self._firm.add(name)
        if operator == "star":
            return self._star(name, source, function, factors or list(range(len(self.spaces))))
        if source.name not in self.variables:
            self._link(source, function)
        factor = factors[0] if factors else 0
        try:
            form = source.type[factor].d(len(self.spaces[factor]))
        except FormTypeError as error:
            raise FormTypeError(
                f"{ast.unparse(node)}: {source.name} is a {describe(source.type)}, which has no "
                "coboundary there; star() takes it to the dual cells"
            ) from error
        image = with_form(source.type, factor, form)
        self.variables[name] = source._replace(name=name, type=image)
        self.relations.append(Coboundary(source.name, name, factor))

    def _star(self, name: str, source: Variable, function: Polynomial, factors: list[int]) -> None:
        """From dual cells the star is the inverse one. In spacetime it is Lorentzian."""
        image, power = source.type, 0
        for factor in factors:
            space, form = self.spaces[factor], source.type[factor]
            image = with_form(image, factor, form.star(len(space)))
            power += (2 if form.dual else -2) * (space != "t" and "t" in space)
        target = source._replace(name=name, type=image)
        if not power:
            return self._link(target, function)
        metric = self.pointwise(tree(f"-({self.speed})**{power}"))
        for each in components_of(self.spaces, image, target.shape):
            part = {
                renamed(f, lambda a, c=each: at_component(a, c)): w for f, w in function.items()
            }
            self._link(target, times(part, metric) if "t" in each else part, each)

    def _like(self, name: str, function: Polynomial, index: str = "") -> Variable:
        """A new variable with the type of the variable that matters most in a function."""
        slots = [slot for monomial in function for slot in arguments(monomial)]
        if not slots:
            return Variable(name, (Form(0),) * len(self.spaces))
        bare = [slot for slot in slots if (Factor(slot),) in function]

        def rank(slot: Slot) -> tuple[bool, ...]:
            whole = slot.component == EVERY or len(slot.component) == len(index) > 0
            return whole, slot.variable in self._firm, slot in bare

        chief = max(slots, key=rank)
        variable = self.variables[chief.variable]
        if index and not rank(chief)[0]:
            raise InputError(f"declare the cells of {name}, as in '{name}: dual faces'")
        if chief.component and not rank(chief)[0]:  # its indices are summed
            pairs = zip(variable.type, self.spaces, strict=True)
            return Variable(name, tuple(form if space == "t" else Form(0) for form, space in pairs))
        if chief.variable in self._firm:
            self._firm.add(name)
        return Variable(name, variable.type, shape=variable.shape)

    def _link(self, target: Variable, function: Polynomial, index: str = "") -> None:
        self.variables[target.name] = target
        for monomial in function:
            self._check_types(target, monomial, index, alone=len(function) == 1)
        whole = EVERY if self._is_vector(target.name) else ""
        basis = (Basis(f, index or whole, weight) for f, weight in function.items())
        self.relations.append(Link(target.name, tuple(basis)))

    def _check_types(self, target: Variable, monomial: Monomial, index: str, alone: bool) -> None:
        slots, wanted = arguments(monomial), self._components(target.name)
        ranging = [slot for slot in slots if slot.component == EVERY]
        wrong = [s for s in ranging if len(self._components(s.variable)) > 1 or len(wanted) > 1]
        wrong = [s for s in wrong if index or self._components(s.variable) != wanted]
        if len(wanted) > 1 and not (ranging or index):
            wrong += slots
        if target.role == "balance" and not alone and monomial == tuple(map(Factor, slots[:1])):
            wrong += [
                s
                for s in slots
                if s.variable in self._firm
                and s.component in ("", EVERY)
                and self.variables[s.variable].type != target.type
            ]
        if wrong and not (index and not ranging):
            source = self.variables[wrong[0].variable]
            raise FormTypeError(
                f"{source.name} ({describe(source.type)}) does not fit "
                f"{target.name} ({describe(target.type)}); a component is written as in v[x], and "
                "other cells need star() or a declaration"
            )

    def _components(self, name: str) -> list[str]:
        return components_of(self.spaces, self.variables[name].type, self.variables[name].shape)

    def _is_vector(self, name: str) -> bool:
        return self._components(name) != [""]

    def _index(self, node: ast.expr) -> str:
        """A component: directions and digits as they are, and running indices as capitals."""
        if not isinstance(node, ast.Subscript):
            return ""
        text = re.sub(r"[(), ]", "", ast.unparse(node.slice))
        if not re.fullmatch("[a-z0-9]+", text):
            refuse(node, "needs directions, or running indices such as i and j")
        return "".join(c if c in "".join(self.spaces) + "xyz" else c.upper() for c in text)


def _form_named(words: str, dimension: int) -> Form:
    """Primal cells are counted up from points, and dual ones down from cells."""
    dual, word = words.startswith("dual "), words.removeprefix("dual ").removeprefix("primal ")
    if degree := re.fullmatch(r"(\d)-forms?", word):
        return Form(int(degree[1]), dual)
    if dual and word in _CODIMENSIONS:
        return Form(dimension - _CODIMENSIONS[word], True)
    if word not in (*_DEGREES, "cells"):
        raise InputError(
            f"{words!r} is no kind of cell; use {', '.join(_DEGREES)} or cells, dual or not, "
            "or a degree such as 2-form"
        )
    return Form(_DEGREES.get(word, dimension), dual)
