"""What a search may change in a protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from augaudit.errors import InputError
from augaudit.protocol import Protocol
from augaudit.protocol.spec import Bounds
from augaudit.protocol.transforms import TRANSFORMS, Switch

OPTIONAL = ("vflip", "rot90", "blur", "noise")  # searched even where the protocol lacks them
Values = dict[str, float]  # by a dimension's name


@dataclass(frozen=True)
class Dimension:
    transform: str
    parameter: str  # strength or p
    low: float
    high: float
    start: float
    usual: float  # as published recipes have it; off, for a transform that the protocol does not list

    @property
    def name(self) -> str:
        return f"{self.transform}.{self.parameter}"


class Space:
    """Each transform's strength, and its probability where that is a different thing."""

    def __init__(self, start: Protocol) -> None:
        self.start, self.dimensions = start, list[Dimension]()
        listed = [each.name for kind in start.kinds for each in kind.transforms]
        for name in dict.fromkeys([*listed, *OPTIONAL, *start.search]):
            bounds, known = start.search.get(name, Bounds()), TRANSFORMS[name]
            if not isinstance(bounds, Bounds):
                continue
            switch = issubclass(known, Switch)
            if switch and bounds.strength and bounds.p:
                raise InputError(f"search.{name}: its strength is its probability; bound one or the other")
            low, high = bounds.strength or (bounds.p if switch else None) or (0, known.strongest)
            usual = known.usual if name in listed else 0.0
            self.dimensions.append(Dimension(name, "strength", low, high, start.strength_of(name), usual))
            if not switch:
                p = fmean([each.p for each in start.find(name)] or [known.usual_p])
                low, high = bounds.p or (0, 1)
                self.dimensions.append(Dimension(name, "p", low, high, p, p))
        if all(each.low == each.high for each in self.dimensions):
            raise InputError(f"{start.name} fixes every value, so there is nothing to search")
        self.transforms = list(dict.fromkeys(each.transform for each in self.dimensions))
        self.tonal = [name for name in self.transforms if not TRANSFORMS[name].moves]
        self.origin: Values = {each.name: each.start for each in self.dimensions}
        self.usual = self.bounded({each.name: each.usual for each in self.dimensions})

    def shown(self, values: Values, same: Callable[[Protocol, Protocol], bool]) -> Values:
        """Without the changes that leave the views the `same`, such as a faint blur of small views."""
        for name in self.transforms:
            undone = values | {each.name: each.start for each in self.dimensions if each.transform == name}
            can_undo = undone != values and undone == self.bounded(undone)
            if can_undo and same(self.protocol(values, name), self.protocol(undone, name)):
                values = undone
        return values

    def bounded(self, values: Values) -> Values:
        return {each.name: float(min(max(values[each.name], each.low), each.high)) for each in self.dimensions}

    def protocol(self, values: Values, title: str) -> Protocol:
        """A plain protocol. What keeps its starting value stays as it was written."""
        protocol = self.start.model_copy(update={"name": title, "search": {}})
        for name in self.transforms:
            own = [each for each in self.dimensions if each.transform == name]
            changes = {each.parameter: values[each.name] for each in own if values[each.name] != each.start}
            if changes and (self.start.find(name) or all(values[each.name] for each in own)):
                protocol = protocol.changed(name, **changes)
        return protocol
