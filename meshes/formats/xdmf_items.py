"""The XML side of XDMF: includes, references, and the arrays that data items stand for."""

import re
from contextlib import ExitStack
from pathlib import Path
from xml.etree.ElementTree import Element, parse

import h5py
import numpy as np

from ...dec import InputError
from .failures import companion

_STEP = re.compile(r"(/+)([\w*]+)((?:\[[^\]]*\])*)")


def attribute(element: Element, *names: str) -> str:
    """The first of these attributes that is there, in lower case, as XDMF ignores case."""
    return next((element.attrib[name].lower() for name in names if name in element.attrib), "")


def shape_of(element: Element, name: str) -> tuple[int, ...]:
    return tuple(map(int, element.get(name, "").split()))


class Document:
    """An XDMF file. The HDF5 files that it names stay open until `files` closes."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self.path, self.files = path, files
        self.root = parse(path).getroot()
        if self.root.tag != "Xdmf":
            raise InputError(f"it is XML but not XDMF: its root is <{self.root.tag}>")
        self.heavy: dict[str, h5py.File] = {}
        self.targets: dict[tuple[str, str], list[Element]] = {}

    def children(self, parent: Element, tag: str) -> list[Element]:
        """The children with this tag, with includes and references followed."""
        found = []
        for child in parent:
            reference = child.get("Reference")
            if child.tag.endswith("}include"):
                found += self._follow(child.get("href", ""), child.get("xpointer", "/*"))
            elif reference:
                found += self._follow("", (child.text or "") if reference == "XML" else reference)
            else:
                found.append(child)
        return [child for child in found if child.tag == tag]

    def _follow(self, file: str, pointer: str) -> list[Element]:
        if (file, pointer) not in self.targets:
            root = parse(companion(self.path, file)).getroot() if file else self.root
            self.targets[file, pointer] = _select(root, pointer.strip())
        if not self.targets[file, pointer]:
            raise InputError(f"the reference {pointer.strip()} leads nowhere")
        return self.targets[file, pointer]

    def arrays(self, parent: Element) -> list[np.ndarray]:
        items = self.children(parent, "DataItem")
        if not items:
            raise InputError(f"a <{parent.tag}> has no data")
        return [self._array(item) for item in items]

    def _array(self, item: Element) -> np.ndarray:
        shape, form = shape_of(item, "Dimensions"), attribute(item, "ItemType", "Type")
        if form == "hyperslab":
            values = self._hyperslab(item)
        elif form == "function":
            if not re.fullmatch(r"join\(\s*(\$\d+[\s,]*)+\)", attribute(item, "Function").strip()):
                raise InputError(f"the function {item.get('Function')!r} is not supported")
            parts = self.arrays(item)
            chosen = re.findall(r"\d+", attribute(item, "Function"))
            return np.column_stack([parts[int(index)].ravel() for index in chosen])
        else:
            values = np.asarray(self._stored(item)[...])
        if values.size < np.prod(shape):
            raise InputError(
                f"an array is incomplete: it has {values.size} of {np.prod(shape)} numbers"
            )
        return values.reshape(shape) if shape and values.size == np.prod(shape) else values

    def _hyperslab(self, item: Element) -> np.ndarray:
        selection, source = self.children(item, "DataItem")
        ranges = self._array(selection).astype(int).reshape(3, -1).T
        stored = self._stored(source)
        if stored.ndim != len(ranges):
            stored = self._array(source)
        return stored[tuple(slice(at, at + step * count, step) for at, step, count in ranges)]

    def _stored(self, item: Element) -> np.ndarray | h5py.Dataset:
        text, storage = (item.text or "").strip(), attribute(item, "Format")
        if storage == "hdf":
            file, _, name = text.rpartition(":")
            if file not in self.heavy:
                self.heavy[file] = self.files.enter_context(h5py.File(companion(self.path, file)))
            dataset = self.heavy[file].get(name)
            if not isinstance(dataset, h5py.Dataset):
                raise InputError(f"{file} is incomplete: it has no array {name}")
            return dataset
        if storage == "binary":
            number = attribute(item, "NumberType", "DataType") or "float"
            letter = {"float": "f", "int": "i", "char": "i", "uint": "u", "uchar": "u"}[number]
            size = 1 if number.endswith("char") else int(item.get("Precision", 4))
            order = {"big": ">", "little": "<"}.get(attribute(item, "Endian"), "=")
            return np.fromfile(
                companion(self.path, text),
                f"{order}{letter}{size}",
                count=int(np.prod(shape_of(item, "Dimensions") or -1)),
                offset=int(item.get("Seek", 0)),
            )
        return np.array(text.split(), float)


def _select(root: Element, pointer: str) -> list[Element]:
    """The XPointers that solvers write; ElementTree lacks `self::` and chained conditions."""
    scheme, _, path = pointer.removesuffix(")").rpartition("(")
    if scheme == "element":
        path = re.sub(r"\d+", r"*[\g<0>]", path)
    top = Element("document")
    top.append(root)
    found = [top]
    for slashes, tag, conditions in _STEP.findall(path):
        groups = [parent.findall(f".{slashes}{tag}") for parent in found]
        for condition in re.findall(r"\[([^\]]*)\]", conditions):
            groups = [_filtered(group, condition.strip()) for group in groups]
        found = [element for group in groups for element in group]
    return [] if found == [top] else found


def _filtered(elements: list[Element], condition: str) -> list[Element]:
    if condition.isdigit():
        return elements[int(condition) - 1 : int(condition)]
    tags = re.findall(r"self::(\w+)", condition)
    values = re.findall(r"""@(\w+)\s*=\s*["']([^"']*)["']""", condition)
    return [
        element
        for element in elements
        if (not tags or element.tag in tags) and all(element.get(k) == v for k, v in values)
    ]
