"""From a user's files to a Crowd, and to features, texts, images and gold labels.

An annotation passes through, as annotations.py directs:

    tables/      a file or a DataFrame -> a Table (a DataFrame that knows its file), or JSON Records
    layouts/     one of those -> Answers, a row for each answer in the user's own words
    assembly.py  the Answers of all files -> a Crowd, with spellings merged by labels.py

features.py, texts.py and gold.py read a Table too, and joining.py matches its rows with the items.
"""

FORMATS = ("long", "wide", "mturk", "toloka", "label-studio", "prodigy")
