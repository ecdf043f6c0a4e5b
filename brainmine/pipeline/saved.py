"""Saved models: `model.json` and `arrays.npz`, which open without brainmine."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from xxhash import xxh3_128_hexdigest

from brainmine import __version__
from brainmine.core.errors import InputError
from brainmine.core.layouts import Columns, Layout
from brainmine.core.stored import Stored, pack, unpack
from brainmine.core.target import Target, TargetKind
from brainmine.evaluation.shift import FeatureReference, ScoreReference
from brainmine.formats.output import encode, read_arrays, read_json
from brainmine.methods.base import Predictor
from brainmine.methods.registry import REGISTRY
from brainmine.pipeline.identifiers import bare
from brainmine.pipeline.recipes import Recipe
from brainmine.pipeline.units import digest, file_digest

FORMAT = 1


@dataclass(frozen=True, eq=False)
class SavedView(Stored, tag="view"):
    recipe: Recipe
    attachments: dict[str, str]
    """Keys of the recipe whose files lie beside the model."""
    layout: Layout
    form: str | None
    reference: FeatureReference


def _marks(ids: Iterable[str], salt: str) -> np.ndarray:
    names = (bare(name).encode() for name in ids)
    hashes = (blake2b(name, digest_size=8, key=salt.encode()).digest() for name in names)
    return np.frombuffer(b"".join(hashes), dtype="<i8")


@dataclass(frozen=True, eq=False)
class People(Stored, tag="people"):
    """Salted hashes of IDs, which list nobody but can confirm a given ID."""

    salt: str
    marks: np.ndarray

    @classmethod
    def of(cls, ids: Iterable[str]) -> "People":
        salt = digest(distinct := sorted(set(ids)))
        return cls(salt, np.sort(_marks(distinct, salt)))

    def among(self, ids: Iterable[str]) -> list[str]:
        distinct = sorted(set(ids))
        found = np.isin(_marks(distinct, self.salt), self.marks)
        return [name for name, known in zip(distinct, found, strict=True) if known]


@dataclass(frozen=True, eq=False)
class SavedModel(Stored, tag="model"):
    method: str
    parameters: dict[str, Any]
    target: dict[str, Any]
    site: str | None
    """The column of sites, which harmonisation needs."""
    harmonised_sites: tuple[str, ...]
    variables: Columns
    codes: dict[str, Any]
    """The participants table's `missing` and `real`."""
    views: dict[str, SavedView]
    predictor: Predictor
    trained_on: People
    scores: ScoreReference | None = field(default=None)

    def target_with(self, values: np.ndarray) -> Target:
        kind: TargetKind = self.target["kind"]
        return Target(kind, self.target["names"], values, self.target.get("classes", ()))


def model_files(model: SavedModel, folder: str) -> dict[str, Any]:
    arrays: dict[str, np.ndarray] = {}
    packed, content = pack(model, arrays), encode("arrays.npz", arrays)
    head = {
        "format": FORMAT,
        "brainmine": __version__,
        "arrays_xxh128": xxh3_128_hexdigest(content),
    }
    return {f"{folder}/arrays.npz": content, f"{folder}/model.json": head | packed}


def read_model(folder: Path) -> SavedModel:
    if not (folder / "model.json").is_file():
        raise InputError(
            f"{folder} has no model.json. Give a model's folder: RUN/analyses/NAME/models/NAME."
        )
    try:
        data = read_json(folder / "model.json")
        if (found := data.pop("format")) > FORMAT:
            raise InputError(
                f"{folder} has format {found}, from a later brainmine. Upgrade brainmine."
            )
        if data.pop("arrays_xxh128") != file_digest(folder / "arrays.npz"):
            raise InputError(
                f"{folder}: arrays.npz does not belong to model.json. Copy both again."
            )
        del data["brainmine"]
        arrays = read_arrays(folder / "arrays.npz")
        try:
            REGISTRY[data["method"]].method  # noqa: B018  (importing it defines its stored parts)
            return unpack(data, arrays)
        except InputError:
            for entry in REGISTRY.values():  # it may wrap other methods
                entry.method  # noqa: B018
            return unpack(data, arrays)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, BadZipFile) as error:
        raise InputError(
            f"{folder} is not a whole saved model ({error!r}). Copy it again."
        ) from None
