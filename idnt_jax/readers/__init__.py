"""From a user's files to a Crowd, and to features, texts, images and gold labels.

annotations.py leads an annotation through:

    sources.py, tables/  files -> a Table for each set of headings
    proposals/           a Table -> the Readings that might suit it
    choice.py            those -> the one that leads by a margin, or a question
    applying.py          a Reading and a Table -> Answers, with no guesses
    assembly.py          the Answers to a question -> a Crowd
"""

FORMATS = (
    *(
        "long",
        "wide",
        "survey",
        "lists",
        "numbered",
        "one-hot",
        "mturk",
        "toloka",
        "label-studio",
        "prodigy",
    ),
    *("argilla", "crowdflower", "potato", "qualtrics", "zooniverse"),
    *("rayyan", "sagemaker", "redcap"),
)
