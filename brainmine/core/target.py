"""The outcome that an analysis predicts."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from brainmine.core.arrays import Array

TargetKind = Literal["binary", "multiclass", "continuous", "multitask", "multilabel"]
CLASSES: tuple[TargetKind, ...] = ("binary", "multiclass")
SINGLE: tuple[TargetKind, ...] = (*CLASSES, "continuous")


@dataclass(frozen=True, eq=False)
class Target:
    """Values of one or several tasks.

    A model's *outputs* for a target are one probability per class, or else one
    value per task (for a label, the probability that it is positive).
    """

    kind: TargetKind
    names: tuple[str, ...]
    values: Array
    """Samples x tasks: a class's position in `classes`, or a score; NaN where missing."""
    classes: tuple[str, ...] = ()
    """With two classes, the second is the positive one."""
    ordered: bool = False
    """Whether the tasks are successive visits."""

    @classmethod
    def of_classes(cls, labels: Array, name: str = "class") -> "Target":
        classes, code = np.unique(labels, return_inverse=True)
        kind: TargetKind = "binary" if len(classes) <= 2 else "multiclass"
        return cls(kind, (name,), code[:, None].astype(float), tuple(map(str, classes)))

    @classmethod
    def of_scores(cls, values: Array, names: tuple[str, ...] | None = None) -> "Target":
        values = np.asarray(values, dtype=float).reshape(len(values), -1)
        names = names or tuple(f"score{task + 1}" for task in range(values.shape[1]))
        return cls("continuous" if len(names) == 1 else "multitask", names, values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> "Target":
        return replace(self, values=self.values[rows])

    @property
    def has_classes(self) -> bool:
        return self.kind in CLASSES

    @property
    def labels(self) -> Array:
        return self.values[:, 0].astype(int)

    @property
    def outputs(self) -> Array:
        """What a perfect model would give."""
        return np.eye(len(self.classes))[self.labels] if self.has_classes else self.values

    @property
    def responses(self) -> Array:
        """The columns that a linear model fits: as `outputs`, but one for two classes."""
        return self.values if self.kind == "binary" else self.outputs

    @property
    def response_names(self) -> tuple[str, ...]:
        if self.kind == "binary":
            return self.classes[1:]
        return self.classes if self.has_classes else self.names

    def task(self, index: int) -> "Target":
        """One task of several, with its gaps."""
        kind: TargetKind = "binary" if self.kind == "multilabel" else "continuous"
        return Target(kind, (self.names[index],), self.values[:, [index]], self.classes)

    def strata(self) -> Array:
        """What folds should balance: the class, or the quartile of the mean standard score."""
        if self.has_classes:
            return self.labels
        scores = np.ma.masked_invalid(self.values)
        level = ((scores - scores.mean(0)) / scores.std(0)).mean(1).filled(0.0)
        return np.searchsorted(np.quantile(level, [0.25, 0.5, 0.75]), level)
