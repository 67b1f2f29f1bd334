"""From a user's files to a Crowd, and to features, texts, images and gold labels."""

FORMATS = ("long", "wide", "mturk", "toloka", "label-studio", "prodigy")
