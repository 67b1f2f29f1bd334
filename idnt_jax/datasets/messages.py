"""Invented messages to a shop, labelled by simulated annotators, as a team would export them."""

import numpy as np
import pandas as pd

OPENINGS = ("", "Hello. ", "Good morning. ", "Hi there, I hope you can help. ", "Quick question. ")
CLOSINGS = ("", " Thanks!", " Please let me know soon.", " This is my second message about it.")
GOODS = (
    "kettle",
    "desk lamp",
    "rucksack",
    "radio",
    "rain jacket",
    "toaster",
    "bicycle pump",
    "tent",
)
TOPICS = {
    "account": (
        "I cannot log in to see my order for the {}.",
        "The link to reset my password has expired, and the {} is still in my basket.",
        "How do I change the email address that I gave when I bought the {}?",
    ),
    "billing": (
        "My card was charged twice for the {}.",
        "The invoice for the {} shows a higher price than your site did.",
        "My discount code was not taken off the price of the {}.",
    ),
    "delivery": (
        "The {} should have come on Monday, and there is still no sign of it.",
        "The tracking page says that my {} was delivered, but nothing is here.",
        "Could the courier bring the {} to my office instead?",
    ),
    "fault": (
        "The {} broke after three days of ordinary use.",
        "There is a part missing from the {}, so I cannot use it.",
        "The {} came out of the box with a hole in its side.",
    ),
    "return": (
        "I have changed my mind about the {} and would like to send it back.",
        "The {} was a present, and they have one already. Will you take it back?",
        "Where do I find the label for returning the {}?",
    ),
}
#: Each annotator's chance of knowing the answer. The last guesses.
SKILLS = (0.92, 0.88, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5, 0.45, 0.0)
PEOPLE = {f"simulated-{number:02}": skill for number, skill in enumerate(SKILLS, 1)}
MODELS = {"simulated-model-1": 0.85, "simulated-model-2": 0.8, "simulated-model-3": 0.75}


def write_messages(first: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """`item`, `text` and the true `label`."""
    labels = rng.choice(list(TOPICS), count)
    texts = [
        rng.choice(OPENINGS)
        + rng.choice(TOPICS[label]).format(rng.choice(GOODS))
        + rng.choice(CLOSINGS)
        for label in labels
    ]
    items = [f"m{number:04}" for number in range(first, first + count)]
    return pd.DataFrame({"item": items, "text": texts, "label": labels})


def annotate(
    messages: pd.DataFrame, each: int, rng: np.random.Generator, skills: dict[str, float] = PEOPLE
) -> pd.DataFrame:
    """A row for each of `each` annotations of a message: `item`, `text`, `annotator`, `label`."""
    who = rng.random((len(messages), len(skills))).argsort(1)[:, :each].ravel()
    rows = messages.loc[messages.index.repeat(each)].reset_index(drop=True)
    knows = rng.random(len(rows)) < np.take([*skills.values()], who)
    rows.insert(2, "annotator", np.take([*skills], who))
    return rows.assign(label=rows["label"].where(knows, rng.choice(list(TOPICS), len(rows))))
