"""Print how far the encoders are from PyTorch's, and the numbers that test_pretrained.py holds.

Needs torch and transformers: python -m tests.encoders.compare_with_transformers
"""

import os
import tempfile

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from idnt_jax.encoders import encoder
from tests.encoders.reference_inputs import TEXTS, pattern


def report(title, ours, reference):
    reference = reference.numpy()
    difference, largest = np.abs(ours - reference).max(), np.abs(reference).max()
    print(f"{title}: largest difference {difference:.1e}, largest value {largest:.2f}")
    print(reference[:, ::128].astype(float).round(5).tolist())


def compare_texts():
    tokenizer = AutoTokenizer.from_pretrained(encoder.TEXT_ENCODER)
    batch = tokenizer(TEXTS, padding=True, truncation=True, max_length=256, return_tensors="pt")
    tokens = AutoModel.from_pretrained(encoder.TEXT_ENCODER)(**batch).last_hidden_state
    reference = torch.nn.functional.normalize((tokens * batch["attention_mask"][..., None]).sum(1))
    report("texts", encoder.encode_texts(encoder.text_encoder(), TEXTS, progress=False), reference)


def compare_images():
    model = AutoModel.from_pretrained(encoder.IMAGE_ENCODER)
    for size in (112, 168, 224):
        pixels = (pattern(size) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        tokens = model(torch.tensor(pixels).float().permute(0, 3, 1, 2)).last_hidden_state
        reference = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
        spec = encoder.image_encoder(image_size=size)
        report(f"{size} px", encoder.encode_images(spec, pattern(size), progress=False), reference)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, torch.no_grad():
        os.environ["IDNT_CACHE_DIR"] = cache
        compare_texts()
        compare_images()
