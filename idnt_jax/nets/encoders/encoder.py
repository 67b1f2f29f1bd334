"""An import path of the first release."""

from idnt_jax.encoders.encoder import encode_images, encode_texts, image_encoder, text_encoder

__all__ = ["encode_images", "encode_texts", "image_encoder", "text_encoder"]
