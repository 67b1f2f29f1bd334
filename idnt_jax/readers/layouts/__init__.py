"""From tables and JSON records to Answers.

recognition.py hands a tool's export to its file in tools/, and any other table to plain.py, which
chooses between long/, wide/ and votes.py.
"""
