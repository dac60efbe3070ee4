"""Nets as JSON, with a format version."""

import math
from collections.abc import Mapping
from typing import Any

from ..dec import Form, InputError
from .functions import IDENTITY, KINDS, Call, Factor, Monomial, Unknown, frozen, product
from .net import Basis, Coboundary, Link, Net, Relation, Slot, Variable

FORMAT = {"format": "tonti-net", "format_version": 1}


def to_dict(net: Net) -> dict[str, Any]:
    return {
        **FORMAT,
        "spaces": list(net.spaces),
        "variables": [
            _given(v) | {"role": v.role, "type": [form._asdict() for form in v.type]}
            for v in net.variables
        ],
        "relations": [_relation(net, relation) for relation in net.relations],
        "local": sorted(net.local),
    }


def from_dict(content: Mapping[str, Any]) -> Net:
    """The inverse of `to_dict`. A saved result gives the net of its first law."""
    try:
        if content.get("format") == "tonti-result":
            content = content["laws"][0]["net"]
        if content["format"] != FORMAT["format"]:
            raise ValueError("its format is not tonti-net")
        if content["format_version"] > FORMAT["format_version"]:
            raise ValueError("it needs a newer tonti")
        return Net(
            tuple(content["spaces"]),
            tuple(map(_read_variable, content["variables"])),
            tuple(map(_read_relation, content["relations"])),
            frozenset(content["local"]),
        )
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"this is no saved net: {cause}") from error


def _given(record: Any) -> dict[str, Any]:
    """A named tuple's entries, without those that have their default."""
    defaults = record._field_defaults
    return {k: v for k, v in record._asdict().items() if k not in defaults or v != defaults[k]}


def _relation(net: Net, relation: Relation) -> dict[str, Any]:
    shared = {"character": net.kind(relation), "text": net.spell(relation)}
    if isinstance(relation, Coboundary):
        return {"kind": "coboundary", **relation._asdict(), **shared}
    basis = [_given(b) | {"function": _function(b.function)} for b in relation.basis]
    ends = {"sources": relation.sources, "target": relation.target}
    return {"kind": "link", **ends, **shared, "basis": basis}


def _function(function: Monomial) -> list[dict[str, Any]]:
    return [_given(factor) | {"argument": _atom(factor.argument)} for factor in function]


def _atom(atom: Any) -> dict[str, Any]:
    if not isinstance(atom, Call):
        return {"unknown": atom.name} if isinstance(atom, Unknown) else _given(atom)
    inputs = [[{"function": _function(f), "weight": w} for f, w in part] for part in atom.inputs]
    return {"call": atom.name, "inputs": inputs, "slopes": list(atom.slopes)}


def _read_variable(entry: Mapping[str, Any]) -> Variable:
    variable = Variable(**entry)
    if variable.role not in ("measured", "latent", "balance"):
        raise ValueError(f"{variable.role!r} is no role")
    return variable._replace(
        type=tuple(Form(**form) for form in entry["type"]),
        shape=tuple(variable.shape),
        fields=tuple((part, field, _finite(sign)) for part, field, sign in variable.fields),
    )


def _read_relation(entry: Mapping[str, Any]) -> Relation:
    if entry["kind"] == "coboundary":
        return Coboundary(entry["source"], entry["target"], entry["factor"])
    basis = (
        Basis(_read_function(b["function"]), b.get("component", ""), _finite(b.get("weight", 1)))
        for b in entry["basis"]
    )
    return Link(entry["target"], tuple(basis))


def _read_function(entries: list[Mapping[str, Any]]) -> Monomial:
    factors = [Factor(**entry) for entry in entries]
    if odd := {factor.kind for factor in factors} - {IDENTITY, *KINDS}:
        raise ValueError(f"{min(odd)!r} is no function")
    return product(*(Factor(_read_atom(f[0]), f[1], *map(_finite, f[2:])) for f in factors))


def _read_atom(entry: Mapping[str, Any]) -> Any:
    if "call" not in entry:
        return Unknown(entry["unknown"]) if "unknown" in entry else Slot(**entry)
    inputs = (
        frozen({_read_function(each["function"]): _finite(each["weight"]) for each in part})
        for part in entry["inputs"]
    )
    return Call(entry["call"], tuple(inputs), tuple(entry["slopes"]))


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not finite")
    return float(value)
