"""From a user's files to a Crowd, and to features, texts, images and gold labels.

An annotation passes through, as annotations.py directs:

    tables/      a file or a DataFrame -> a Table (a DataFrame that knows its file), or JSON Records
    layouts/     those -> Answers: for each file and question, the answers in the user's own words
    assembly.py  the Answers to a question -> a Crowd, with spellings merged by labels.py

Wherever a file could be read in several ways, signs.py checks each against the data.
features.py, texts.py and gold.py read a Table too, and joining.py matches its rows with the items.
"""

FORMATS = (
    *("long", "wide", "survey", "mturk", "toloka", "label-studio", "prodigy"),
    *("argilla", "crowdflower", "potato", "qualtrics", "zooniverse"),
)
