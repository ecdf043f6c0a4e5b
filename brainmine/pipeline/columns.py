"""A table's columns as features, and those features as a model had them."""

from collections.abc import Sequence

import numpy as np

from brainmine.core.errors import InputError, listing
from brainmine.core.layouts import Columns
from brainmine.core.view import View
from brainmine.formats.tables import Table, meaning

MAX_LEVELS = 200


def encode_columns(table: Table, names: Sequence[str], categories: Sequence[str] = ()) -> View:
    """Numbers as they are, and each level of a category as an indicator.

    A level that a training set lacks is a constant there, so it carries nothing across folds.
    """
    blocks, features = [np.empty((len(table), 0))], []
    sources: list[str] = []
    for name in names:
        if name not in categories and table.is_numeric(name):
            blocks.append(table.measurements(name)[:, None])
            features.append(name)
        else:
            cells = table.categories(name)
            levels = sorted(set(cells) - {""})
            unique = len(levels) > 10 and 2 * len(levels) > len(cells)
            if len(levels) > MAX_LEVELS or (unique and name not in categories):
                raise InputError(
                    f"{table.path}: column {name} has {len(levels)} different texts "
                    f"({listing(levels, 2)}), so it is not a measure or a category. Leave it out."
                )
            blocks.append(np.where((cells == "")[:, None], np.nan, cells[:, None] == levels))
            features += [f"{name}={level}" for level in levels]
        sources += [name] * (len(features) - len(sources))
    return View.of(np.hstack(blocks), Columns(tuple(features), tuple(sources), tuple(sources)))


def align_columns(view: View, like: Columns, what: str, may_be_new: str | None = None) -> View:
    """The features of `like`, by name. A level that is absent here is 0 for everyone.

    A level that `like` lacks is an error, except in the column `may_be_new`.
    """
    layout, values = view.layout, view.values
    assert isinstance(layout, Columns)

    def keys(columns: Columns) -> list[tuple[str, object]]:
        pairs = zip(columns.names, columns.sources, strict=True)
        return [(source.casefold(), meaning(name[len(source) + 1 :])) for name, source in pairs]

    position, wanted = {key: at for at, key in enumerate(keys(layout))}, keys(like)
    first = {source: at for (source, _), at in position.items()}
    if absent := sorted({name for name in like.sources if name.casefold() not in first}):
        raise InputError(f"{what} lacks {listing(absent)}, which the model needs. Add them.")
    checked = {source for source, _ in wanted} - {(may_be_new or "").casefold()}
    for key in sorted(position.keys() - set(wanted), key=position.__getitem__):
        if key[0] in checked and np.isfinite(values[:, position[key]]).any():
            trained = [name for name, k in zip(like.names, wanted, strict=True) if k[0] == key[0]]
            raise InputError(
                f"{what} has {layout.names[position[key]]} where the model was trained on "
                f"{listing(trained)}. Code it as in training, or list it under `missing`."
            )
    columns = [
        values[:, position[k]] if k in position else 0 * values[:, first[k[0]]] for k in wanted
    ]
    return View.of(np.reshape(columns, (len(wanted), len(values))).T, like)
