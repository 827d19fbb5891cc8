"""The objects of an FBX file, and how they are connected."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import count
from typing import Any

from .fbx_tree import Element, Tree

#: In a second: as most files count, and as some from FBX 2020 on do.
TICKS, NEWER_TICKS = 46_186_158_000, 141_120_000


def name_of(element: Element) -> str:
    name: str = element[1].partition("\0")[0]
    return name.encode(errors="surrogateescape").decode(errors="replace")


def rename(element: Element, name: str) -> None:
    element[1] = name + "".join(element[1].partition("\0")[1:])


class FbxScene:
    """Objects go by their ids. That of the scene itself is 0."""

    def __init__(self, tree: Tree) -> None:
        self.tree, root = tree, tree.root
        self._objects, self._connections = root.first("Objects"), root.first("Connections")
        self.objects: dict[int, Element] = {each[0]: each for each in self._objects.children}
        #: By object: what is connected to it, to which of its properties, and by which element.
        self._inputs: dict[int, list[tuple[int, str, Element]]] = defaultdict(list)
        for link in self._connections.children:
            if link[0] in ("OO", "OP"):
                self._inputs[link[2]].append((link[1], link[3] if link[0] == "OP" else "", link))
        header = root.first("FBXHeaderExtension")
        code = next((each[0] for each in header.first("OtherFlags").all("TCDefinition")), None)
        is_older = tree.version < 8000 if code is None else code == 127
        self.ticks = TICKS if is_older else NEWER_TICKS
        self._fresh = (number for number in count(1_000_000) if number not in self.objects)
        self._definitions = {x[0]: x for x in root.first("Definitions").all("ObjectType")}

    def setting(self, name: str, otherwise: Any) -> Any:
        return self.tree.root.first("GlobalSettings").settings().get(name, (otherwise,))[0]

    def settings_of(self, number: int) -> dict[str, tuple[Any, ...]]:
        return self.defaults(self.objects[number].name) | self.objects[number].settings()

    def defaults(self, kind: str) -> dict[str, tuple[Any, ...]]:
        return self._definitions.get(kind, Element("")).first("PropertyTemplate").settings()

    def all(self, kind: str) -> list[int]:
        return [number for number, each in self.objects.items() if each.name == kind]

    def inputs(self, owner: int, kind: str) -> list[tuple[int, str]]:
        """The objects of a kind that are connected to this one, each with the property."""
        return [
            (number, prop)
            for number, prop, _ in self._inputs[owner]
            if number in self.objects and self.objects[number].name == kind
        ]

    def add(self, kind: str, name: str, label: str, subtype: str = "") -> int:
        number = next(self._fresh)
        self.objects[number] = self._objects.add(kind, "LSS", number, f"{name}\0\1{label}", subtype)
        # Godot crashes on an object without a body, even an empty one.
        self.objects[number].is_block = True
        self._count(kind, 1)
        return number

    def _count(self, kind: str, more: int) -> None:
        definitions = self.tree.root.first("Definitions")
        if kind not in self._definitions:
            self._definitions[kind] = definitions.add("ObjectType", "S", kind)
            self._definitions[kind].add("Count", "I", 0)
        for total in (*definitions.all("Count"), *self._definitions[kind].all("Count")):
            total[0] += more

    def add_model(self, name: str, subtype: str) -> int:
        number = self.add("Model", name, "Model", subtype)
        self.objects[number].add("Version", "I", 232)
        self.objects[number].set("DefaultAttributeIndex", ("int", "Integer", ""), "I", 0)
        return number

    def connect(self, source: int, owner: int, prop: str = "") -> None:
        values = ("OP", source, owner, prop) if prop else ("OO", source, owner)
        link = self._connections.add("C", "SLLS"[: len(values)], *values)
        self._inputs[owner].append((source, prop, link))

    def owners(self, kind: str, owner_kind: str) -> dict[int, list[int]]:
        """For each object of a kind: those of another that it is connected to."""
        found: dict[int, list[int]] = {number: [] for number in self.all(kind)}
        for owner in self.all(owner_kind):
            for number in dict(self.inputs(owner, kind)):
                found[number].append(owner)
        return found

    def remove(self, numbers: Collection[int]) -> None:
        """With their connections."""
        gone = {self.objects.pop(number) for number in numbers}
        self._objects.children = [x for x in self._objects.children if x not in gone]
        for kind, lost in Counter(each.name for each in gone).items():
            self._count(kind, -lost)
        for owner, entries in self._inputs.items():
            gone |= {link for source, _, link in entries if source in numbers or owner in numbers}
            entries[:] = [each for each in entries if each[2] not in gone]
        self._connections.children = [x for x in self._connections.children if x not in gone]

    def redirect(self, source: int, owner: int, to_source: int, to_owner: int) -> None:
        """Give a connection other ends."""
        for entry in [each for each in self._inputs[owner] if each[0] == source]:
            self._inputs[owner].remove(entry)
            _, prop, link = entry
            link[1], link[2] = to_source, to_owner
            self._inputs[to_owner].append((to_source, prop, link))
