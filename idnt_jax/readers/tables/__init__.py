"""From a file to a Table, and from a DataFrame to CSV.

loading.py leads a file through unpacking.py and decoding.py to delimited.py, workbook.py or
records.py. header.py finds where the table begins, and nesting.py opens the JSON in its cells.
"""
