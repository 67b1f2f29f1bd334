"""A row for each annotation. roles.py finds what each column is, and reading.py reads them."""
