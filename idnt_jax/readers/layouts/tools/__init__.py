"""One file for each labelling tool, which knows how the tool marks its export."""
