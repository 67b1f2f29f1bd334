"""A row for each item and a column for each annotator or, in a survey, the other way round."""
