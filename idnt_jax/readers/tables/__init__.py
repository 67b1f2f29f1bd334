"""From a file to a DataFrame of text whose index is each row's place in the file, and back.

loading.py leads a file through unpacking.py and decoding.py to delimited.py, workbook.py or
records.py. header.py finds where the table begins, and spreadsheet.py writes CSV.
"""
