"""Pretrained text and image encoders in plain JAX, and their feature cache."""
