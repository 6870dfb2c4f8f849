"""The transforms. Importing a module registers its classes in TRANSFORMS."""

from augaudit.protocol.transforms import colour, detail, geometry
from augaudit.protocol.transforms.base import TRANSFORMS, Frame, Inexpressible, Switch, Transform

__all__ = ["TRANSFORMS", "Frame", "Inexpressible", "Switch", "Transform", "colour", "detail", "geometry"]
