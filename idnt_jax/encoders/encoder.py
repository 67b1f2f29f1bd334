"""Choosing a pretrained encoder, and turning texts or images into features with it."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from idnt_jax.encoders.cache import FeatureCache, content_key
from idnt_jax.encoders.dinov2 import ImageModel
from idnt_jax.encoders.language import are_english, has_other_scripts
from idnt_jax.encoders.minilm import TextModel
from idnt_jax.encoders.model_files import CONFIG, WEIGHTS, ModelFiles
from idnt_jax.errors import InputError
from idnt_jax.lazy_array import Rows, blocks_of
from idnt_jax.progress import ProgressBar
from idnt_jax.readers.images import as_rgb, check_image, read_image

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IMAGE_ENCODER = "facebook/dinov2-small"
IMAGE_SIZE = 168
MAX_IMAGE_SIZE = 1036
#: Names the preprocessing and pooling. Code that changes features needs a new number, and has to
#: keep the old behaviour for the specs that saved models hold.
RECIPE = 1

_FILES = {"text": (CONFIG, WEIGHTS, "tokenizer.json"), "image": (CONFIG, WEIGHTS)}
# What the forward passes implement. A configuration that omits a setting has this value.
_SETTINGS = {"hidden_act": "gelu", "position_embedding_type": "absolute", "use_swiglu_ffn": False}
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}

Batches = Iterator[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class EncoderSpec:
    """All that determines an encoder's features. `EncoderSpec(**asdict(spec))` restores it."""

    kind: Literal["text", "image"]
    #: A huggingface.co name or an absolute folder. It may be replaced by a copy of the same files.
    source: str
    image_size: int | None
    #: SHA-256 of the weights, the configuration and the tokenizer.
    fingerprint: str
    n_features: int
    pooling: str
    max_tokens: int | None = None
    #: The huggingface.co commit, which is still fetched after the publisher updates the model.
    revision: str | None = None
    recipe: int = RECIPE

    @property
    def key(self) -> str:
        """Equal for specs that give the same features, wherever their files are."""
        settings = asdict(self) | {"source": None, "revision": None}
        return f"{self.kind}-{content_key(json.dumps(settings, sort_keys=True).encode()).hex()}"


def text_encoder(source: str | os.PathLike | None = None) -> EncoderSpec:
    """A BERT sentence encoder, by huggingface.co name or folder. The default is MiniLM."""
    files = ModelFiles(os.fspath(source or TEXT_ENCODER))
    with _complete(files):
        _check_architecture(files, "bert", TEXT_ENCODER)
        max_tokens = files.config["max_position_embeddings"]
        if files.find("sentence_bert_config.json"):
            trained_on = files.read_json("sentence_bert_config.json").get("max_seq_length")
            max_tokens = min(max_tokens, trained_on or max_tokens)
        return EncoderSpec(
            kind="text",
            source=files.source,
            image_size=None,
            pooling=_text_pooling(files),
            fingerprint=files.fingerprint(_FILES["text"]),
            n_features=files.config["hidden_size"],
            max_tokens=max_tokens,
            revision=files.revision,
        )


def encoder_for(texts: Sequence[str]) -> EncoderSpec:
    """The default of a new run: the multilingual model, unless the texts are plainly English."""
    return text_encoder(TEXT_ENCODER if are_english(texts) else MULTILINGUAL_ENCODER)


def image_encoder(
    source: str | os.PathLike | None = None, image_size: int | None = None
) -> EncoderSpec:
    """A DINOv2 encoder, by huggingface.co name or folder. The default is dinov2-small."""
    files = ModelFiles(os.fspath(source or IMAGE_ENCODER))
    with _complete(files):
        _check_architecture(files, "dinov2", IMAGE_ENCODER)
        patch = files.config["patch_size"]
        default_size = IMAGE_SIZE // patch * patch
        size = default_size if image_size is None else int(image_size)
        if size % patch or not patch <= size <= MAX_IMAGE_SIZE:
            raise InputError(
                f"The image size must be a multiple of {patch} from {patch} to {MAX_IMAGE_SIZE}, "
                f"such as {default_size}, not {size}."
            )
        return EncoderSpec(
            kind="image",
            source=files.source,
            image_size=size,
            pooling="cls+mean",
            fingerprint=files.fingerprint(_FILES["image"]),
            n_features=2 * files.config["hidden_size"],
            revision=files.revision,
        )


def encode_texts(spec: EncoderSpec, texts: Sequence[str], progress: bool = True) -> np.ndarray:
    """Unit vectors, float32 [N, n_features]. A text is cut after `spec.max_tokens` tokens."""
    _check_spec(spec, "text")
    if isinstance(texts, str):
        raise InputError("Texts are given as a sequence of strings, not as one string.")
    encoded = []
    for row, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {row:,} is {text!r:.40}, not a string.")
        # JSON can hold half of an emoji, a lone surrogate, which tokenizers refuse.
        encoded.append(text.encode(errors="ignore"))
    if spec.source == TEXT_ENCODER and has_other_scripts(texts):
        advice = f"Fit again with the encoder {MULTILINGUAL_ENCODER}."
        warnings.warn(f"{TEXT_ENCODER} cannot read some of these scripts. {advice}", stacklevel=2)

    def compute(rows: list[int]) -> Batches:
        assert spec.max_tokens is not None
        with _complete(files := _unchanged_files(spec)):
            model = TextModel(files, spec.pooling, spec.max_tokens)
        return model.encode([encoded[row].decode() for row in rows])

    return _encode(spec, [content_key(text) for text in encoded], compute, progress)


def encode_images(
    spec: EncoderSpec, images: Sequence[Path] | Rows, progress: bool = True
) -> np.ndarray:
    """Features, float32 [N, n_features], of image files or of a uint8 NHWC array."""
    _check_spec(spec, "image")
    size = spec.image_size
    assert size is not None
    if isinstance(images, Rows) and images.dtype.kind not in "OU":
        keys, read = _array_inputs(images)
    else:
        keys, read = _file_inputs(list(images[:]), size)

    def compute(rows: list[int]) -> Batches:
        with _complete(files := _unchanged_files(spec)):
            model = ImageModel(files, size)
        return model.encode(lambda place: read(rows[place]), len(rows))

    return _encode(spec, keys, compute, progress)


def _array_inputs(images: Rows) -> tuple[list[bytes], Callable[[int], Image.Image]]:
    if images.dtype != np.uint8 or images.ndim != 4 or not 1 <= images.shape[3] <= 4:
        raise InputError(
            "An array of images must be uint8 [N, height, width, 1 to 4 channels], "
            f"not {images.dtype} {list(images.shape)}."
        )
    shape = str(images.shape[1:]).encode()
    keys = [content_key(shape + image.tobytes()) for own in blocks_of(images) for image in own]
    channels = 0 if images.shape[3] == 1 else slice(None)
    return keys, lambda row: as_rgb(Image.fromarray(images[row][..., channels]))


def _file_inputs(paths: list[Any], size: int) -> tuple[list[bytes], Callable[[int], Image.Image]]:
    # Every header first, so that a bad file is refused in seconds and not after an hour's work.
    for path in paths:
        check_image(path)
    keys = [content_key(Path(path).read_bytes()) for path in paths]
    return keys, lambda row: read_image(paths[row], at_least=2 * size)


def _encode(
    spec: EncoderSpec, keys: list[bytes], compute: Callable[[list[int]], Batches], progress: bool
) -> np.ndarray:
    """Take features from the cache, and `compute` one row for each content that it lacks."""
    row_of = {key: row for row, key in enumerate(keys)}
    features = np.empty((len(keys), spec.n_features), np.float32)
    missing = dict(row_of)
    with FeatureCache(spec.key, spec.n_features) as cache:
        for key, cached in cache.find(set(keys)):
            features[row_of[key]] = cached
            missing.pop(key, None)
        if rows := list(missing.values()):
            batches = compute(rows)
            with ProgressBar(f"Encoding {spec.kind}s", len(rows), 0, progress) as bar:
                for places, computed in batches:
                    done = [rows[place] for place in places]
                    features[done] = computed
                    cache.add([keys[row] for row in done], computed)
                    bar.count(len(done))
    return features if len(row_of) == len(keys) else features[[row_of[key] for key in keys]]


def _check_spec(spec: EncoderSpec, kind: str) -> None:
    if spec.kind != kind:
        raise InputError(f"{spec.source} encodes {spec.kind}s, not {kind}s. Use --{spec.kind}s.")
    if spec.recipe != RECIPE:
        raise InputError("A newer idnt-jax chose this encoder's settings. Upgrade to use them.")


def _unchanged_files(spec: EncoderSpec) -> ModelFiles:
    files = ModelFiles(spec.source, spec.revision)
    if files.fingerprint(_FILES[spec.kind]) != spec.fingerprint:
        raise InputError(
            f"{spec.source} is not the encoder that made the earlier features: its files differ. "
            "Restore the original encoder, or train again with this one."
        )
    return files


@contextmanager
def _complete(files: ModelFiles) -> Iterator[None]:
    """Report a missing setting or tensor as the model's fault."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"The encoder {files.source} lacks {error}.") from error


def _check_architecture(files: ModelFiles, model_type: str, example: str) -> None:
    found = {"model_type": None} | _SETTINGS | files.config
    for name, supported in ({"model_type": model_type} | _SETTINGS).items():
        if found[name] != supported:
            raise InputError(
                f"The encoder {files.source} has {name} = {found[name]}; only {supported} is "
                f"supported, as in {example}. With another model, pass its output as --features."
            )


def _text_pooling(files: ModelFiles) -> str:
    if not files.find("1_Pooling/config.json"):
        return "mean"
    settings = files.read_json("1_Pooling/config.json")
    modes = [_POOLINGS.get(k, k) for k, on in settings.items() if "pooling_mode_" in k and on]
    pooling = settings.get("pooling_mode") or "+".join(modes)
    if pooling not in _POOLINGS.values():
        raise InputError(f"The encoder {files.source} pools by {pooling}, not by mean or cls.")
    return pooling
