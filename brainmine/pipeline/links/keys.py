"""The relations file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from brainmine.core.errors import suggest
from brainmine.core.settings import Settings, Several
from brainmine.numerics.links.collective import Options
from brainmine.pipeline.keys.types import File
from brainmine.pipeline.study_file import expanded, read_keys, validated


def _two(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("give two, one for each end of a link, as in [disease, gene]")
    return value


def _rounds(value: object) -> object:
    if value != "auto" and not (str(value).isdecimal() and int(str(value)) <= 20):
        raise ValueError(f"give auto, or a whole number from 0 to 20, not '{value}'")
    return value


Word = Annotated[str, Field(min_length=1)]
Pair = Annotated[tuple[Word, Word], BeforeValidator(_two)]
PartPair = Annotated[tuple[Word | None, Word | None], BeforeValidator(_two)]


class EdgeList(Settings):
    file: File
    """A table with a header, and a link in each row."""
    columns: Pair | None = None
    """Where this file's differ from the relation's."""
    names: PartPair | None = None
    """Where this file's differ from the relation's."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given


class RelationKeys(Settings):
    between: Pair
    """The types of the two ends."""
    file: Annotated[Several[EdgeList], Field(min_length=1)]
    """One edge list or several, whose links are pooled."""
    columns: Pair | None = None
    """The columns of the two ends' IDs; by default those named as the types."""
    names: PartPair = (None, None)
    """The columns of the two ends' names; null for an end that has none."""
    directed: bool = False
    """Whether a link within one type holds one way only."""
    infer: bool = True
    """Whether rounds may add links to this relation."""
    independent: bool = False
    """Whether it is separate evidence, so that pairs hidden in other relations stay in it."""

    @property
    def symmetric(self) -> bool:
        return self.between[0] == self.between[1] and not self.directed


class Links(Settings):
    relations: Annotated[dict[Word, RelationKeys], Field(min_length=1, max_length=20)]
    """The relations, by name."""
    predict: Word | None = None
    """The relation whose missing links are wanted; needed if there are several."""
    per: Word | None = None
    """The end for which candidates are ranked: by default `disease`, or else the first."""
    output: File | None = None
    """The folder of results; by default `runs/` and this file's name."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Of the held-out links, the training examples and the intervals."""
    length: Annotated[int, Field(ge=0, le=4)] = Options.length
    """The most steps on either side of the predicted relation in a meta-path."""
    rounds: Annotated[Literal["auto"] | int, BeforeValidator(_rounds)] = "auto"
    """Rounds of inference; `auto` takes up to five, while they help on training links."""
    insert: Annotated[int, Field(ge=1, le=1_000_000)] = Options.insert
    """The most links that a round infers in each relation."""
    threshold: Annotated[float, Field(gt=0, lt=1)] = Options.threshold
    """The probability, at even prior odds, above which a link is inferred."""
    held_out: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    """The share of the predicted relation's links that is hidden for scoring."""
    recall_at: Annotated[int, Field(ge=1)] = 50
    """How many of a node's best candidates count for recall."""
    candidates: Annotated[int, Field(ge=1, le=100_000)] = 1000
    """How many candidates are written with example paths."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.predict is None and len(self.relations) > 1:
            raise ValueError(f"add `predict:`, with one of {', '.join(self.relations)}")
        if self.wanted not in self.relations:
            hint = suggest(self.wanted, self.relations)
            raise ValueError(f"predict: there is no relation '{self.wanted}'. {hint}")
        if self.source not in (ends := self.relations[self.wanted].between):
            hint = suggest(self.source, ends)
            raise ValueError(f"per: '{self.source}' is no end of {self.wanted}. {hint}")
        return self

    @property
    def wanted(self) -> str:
        return self.predict or next(iter(self.relations))

    @property
    def source(self) -> str:
        ends = self.relations[self.wanted].between
        return self.per or next((end for end in ends if end.casefold() == "disease"), ends[0])

    @property
    def options(self) -> Options:
        fixed = sorted(name for name, relation in self.relations.items() if not relation.infer)
        rounds = None if self.rounds == "auto" else self.rounds
        return Options(self.length, rounds, self.insert, self.threshold, fixed, self.seed)


def build_links(keys: dict[str, Any], path: Path) -> Links:
    """Validate the keys of the file at `path`, and make their paths absolute."""

    def rebase(given: str) -> str:
        return str((path.parent / expanded(given)).resolve())

    output = keys.get("output") or f"runs/{path.stem}"
    return validated(Links, keys | {"output": output}, path, rebase)


def read_links(path: Path) -> Links:
    return build_links(read_keys(path), path)
