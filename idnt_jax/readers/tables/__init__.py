"""From a file to a Table, whose columns are Arrow arrays, and back. Knows no layout.

loading.py leads a file through unpacking.py and decoding.py to delimited.py, workbook.py or
records.py. header.py finds where the table begins, and spreadsheet.py writes CSV.
"""
