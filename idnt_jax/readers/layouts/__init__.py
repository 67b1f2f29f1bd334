"""From a table or an export to annotations: a file for each layout and labelling tool."""
