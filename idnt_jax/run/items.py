"""Turn what the user has for the items (features, texts or images) into numbers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from idnt_jax.crowd import MISSING, TAKEN_BACK, WITHDRAWN, Crowd
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import Rows
from idnt_jax.readers.items.features import Features, align_features, match_columns, read_features
from idnt_jax.readers.items.gold import read_gold
from idnt_jax.readers.items.text_join import join_texts
from idnt_jax.readers.items.texts import read_texts
from idnt_jax.readers.ordering import with_order
from idnt_jax.readers.tables.loading import is_path
from idnt_jax.run.model import Predictor
from idnt_jax.wording import counted, examples

if TYPE_CHECKING:
    from idnt_jax.encoders.encoder import EncoderSpec


@dataclass(frozen=True, eq=False)
class Items:
    """A row for each item. Texts and images have no `values` until they are `encoded`."""

    values: Rows | None = None
    columns: tuple[str, ...] | None = None
    texts: Sequence[str] | None = None
    images: Sequence[Path] | None = None
    encoder: EncoderSpec | None = None
    source: str = "the features"
    #: What the reader left out or guessed, where there is no crowd to carry it.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ItemSource:
    """The user's description of the items. Reading is quick, so it comes before any encoding."""

    features: Any = None
    texts: Any = None
    images: Any = None
    encoder: str | os.PathLike[str] | None = None
    image_size: int | None = None
    #: The saved predictor that the items are for, whose columns and encoder they must share.
    predictor: Predictor | None = None

    def __post_init__(self) -> None:
        if len(self._kinds) > 1:
            raise InputError(f"Give features, texts or images, not {' and '.join(self._kinds)}.")
        if self.encoder is not None and self.kind not in ("texts", "images"):
            raise InputError("An encoder is for texts or images, and neither was given.")
        if self.image_size is not None and self.kind != "images":
            raise InputError("An image size is for images, and none were given.")
        if self.predictor and self.kind:
            saved = self.predictor.encoder
            trained_on = f"{saved.kind}s" if saved else "features"
            if self.kind != trained_on:
                raise InputError(
                    f"The model was trained on {trained_on}, so it needs --{trained_on} "
                    f"(in Python, {trained_on}=), not {self.kind}."
                )

    @property
    def _kinds(self) -> list[str]:
        return [kind for kind in ("features", "texts", "images") if getattr(self, kind) is not None]

    @property
    def kind(self) -> str | None:
        return next(iter(self._kinds), None)

    def join(self, crowd: Crowd) -> tuple[Crowd, Items]:
        """Line the items up with the crowd, which gains those that nobody labelled."""
        if self.kind == "features":
            features = self._features(crowd)
            crowd, values = align_features(crowd, features)
            return crowd, Items(values, features.columns, source=features.source)
        if self.kind == "texts":
            crowd, texts = join_texts(crowd, self.texts)
            return crowd, Items(texts=texts)
        if self.kind == "images":
            from idnt_jax.readers.images import find_images

            _, paths = find_images(self.images, [str(item) for item in crowd.items])
            return crowd, Items(images=[path.resolve() for path in paths])
        return crowd, Items()

    def read(self) -> tuple[np.ndarray | None, Items]:
        """All of the items in their own order, and their ids if they have any."""
        if self.kind == "features":
            found = self._features()
            return found.ids, Items(
                found.values, found.columns, source=found.source, notes=found.notes
            )
        if self.kind == "texts":
            texts = read_texts(self.texts)
            return texts.ids, Items(texts=texts.values, notes=texts.notes)
        if self.kind == "images":
            from idnt_jax.readers.images import find_images

            names, paths = find_images(self.images, None)
            return np.array(names, object), Items(images=paths)
        raise InputError("Give the features, texts or images of the items to classify.")

    def _features(self, crowd: Crowd | None = None) -> Features:
        features = read_features(self.features, crowd=crowd)
        if self.predictor is None:
            return features
        columns = self.predictor.columns
        return replace(features, values=match_columns(features, columns), columns=columns)

    def encoded(self, items: Items, progress: bool) -> Items:
        if items.texts is None and items.images is None:
            return items
        from idnt_jax.encoders import encoder

        spec = self.predictor and self.predictor.encoder
        if spec and self.encoder is not None:  # the same weights, kept somewhere else
            spec = replace(spec, source=os.fspath(self.encoder), revision=None)
        if items.texts is not None:
            if not spec and self.encoder:
                spec = encoder.text_encoder(self.encoder)
            spec = spec or encoder.encoder_for(items.texts)
            values = encoder.encode_texts(spec, items.texts, progress)
        else:
            spec = spec or encoder.image_encoder(self.encoder, self.image_size)
            values = encoder.encode_images(spec, items.images or [], progress)
        return replace(items, values=values, encoder=spec)


def gather(
    crowd: Crowd,
    source: ItemSource,
    gold: Any,
    ordered: bool | Sequence[Any] | None = False,
    decisions: Any = None,
) -> tuple[Crowd, Items, np.ndarray]:
    """The crowd, its items, and the user's gold and decisions as codes [2, N], all in one order."""
    gold, decisions = (_tables_in(given, crowd) for given in (gold, decisions))
    files = (own for own in (source.features, source.texts, *gold, *decisions) if is_path(own))
    sources = (*crowd.sources, *(str(Path(file).absolute()) for file in files))
    crowd, items = source.join(with_order(crowd, ordered))
    read, known = {"gold labels": gold, "decisions": decisions}, None
    while known != crowd.n_classes:  # A new rating shifts the codes that were read before it.
        known, codes = crowd.n_classes, []
        for role, tables in read.items():
            crowd, own = _read_together(tables, crowd, role)
            codes.append(own)
    return replace(crowd, sources=sources), items, np.stack(codes)


def _tables_in(given: Any, crowd: Crowd) -> list[Any]:
    if given is None:
        return []
    is_list = isinstance(given, list | tuple)
    if is_list and all(isinstance(part, os.PathLike | pd.DataFrame) for part in given):
        return list(given)
    if (is_list or isinstance(given, np.ndarray)) and np.shape(given) == (crowd.n_items,):
        # These go by position, and the join may reorder the items or add to them.
        crowd, codes = read_gold(given, crowd, new_classes=True)
        known = codes != MISSING
        names = dict(enumerate(crowd.classes.tolist())) | {TAKEN_BACK: WITHDRAWN}
        return [dict(zip(crowd.items[known].tolist(), map(names.get, codes[known]), strict=True))]
    return [given]


def _read_together(tables: list[Any], crowd: Crowd, role: str) -> tuple[Crowd, np.ndarray]:
    together = np.full(crowd.n_items, MISSING, np.int32)
    for number, table in enumerate(tables, 1):
        known = crowd.n_classes
        crowd, codes = read_gold(table, crowd, item=crowd.item_column, role=role, new_classes=True)
        together = together if crowd.n_classes == known else codes
        differing = crowd.items[(together != MISSING) & (codes != MISSING) & (codes != together)]
        if len(differing):
            name = os.fspath(table) if isinstance(table, os.PathLike) else f"Table {number}"
            raise InputError(
                f"{name} contradicts the {role} before it on {counted(len(differing), 'item')} "
                f"({examples(differing)}). Keep one label for each."
            )
        together = np.where(codes == MISSING, together, codes)
    return crowd, together
