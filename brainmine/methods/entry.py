"""A line of the method catalogue. Entries are light: a method's code loads on first use."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Literal

from brainmine.core.layouts import Representation
from brainmine.core.target import SINGLE, TargetKind
from brainmine.methods.base import Method, Miner, Model

Tolerance = Literal["covariates", "missing views", "missing targets", "unlabelled rows"]


@dataclass(frozen=True)
class Entry:
    name: str
    source: str
    """`module:Class`, below `brainmine.methods`."""
    summary: str
    """Completes "<name> is ...", for the catalogue and the methods paragraph."""
    citation: str
    targets: tuple[TargetKind, ...] = SINGLE
    """A model of single targets also takes several, by fitting each on its own."""
    views: tuple[Representation, ...] = ("vector", "graph", "tensor")
    tolerates: tuple[Tolerance, ...] = ()
    departures: str = ""
    """Where it differs from the cited work."""
    has_biomarkers: bool = True
    version: int = 1
    """Raise it when results change, so that finished runs are redone."""

    @property
    def method(self) -> type[Method]:
        return resolve_name(f"brainmine.methods.{self.source}")

    @property
    def stages(self) -> list[str]:
        roles = {"fit": Model, "mine": Miner}
        return [stage for stage, role in roles.items() if issubclass(self.method, role)]

    def splits_tasks(self, kind: TargetKind) -> bool:
        """Whether it meets a target of this kind by fitting one task at a time."""
        single = {"multitask": "continuous", "multilabel": "binary"}.get(kind)
        return kind not in self.targets and single in self.targets
