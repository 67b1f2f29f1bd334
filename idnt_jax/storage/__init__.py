"""Folders that appear whole, and trees of arrays as files."""
