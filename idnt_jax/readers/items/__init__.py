"""Features, texts, known labels and fields, each joined to the items of a crowd."""
