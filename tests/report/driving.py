"""What a user does in the page, for the tests in a browser."""

import numpy as np
import pandas as pd


def current(tab, desk):
    return tab.text_content(f"#{desk} .id")


def found(tab):
    return int(tab.inner_text(".found").split()[0])


def visit(tab, view):
    tab.click(f'nav a[href="#/{view}"]')
    tab.wait_for_selector(f"#{view}")


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def open_item(tab, name):
    visit(tab, "items")
    tab.fill("[name=words]", str(name))
    tab.click("#items tbody a")
    tab.wait_for_selector("#item")


def save(tab, folder):
    """Save every file that the page offers. Gives their paths, and the command."""
    visit(tab, "save")
    paths = []
    for button in tab.locator("#save .files button").all():
        with tab.expect_download() as download:
            button.click()
        paths.append(folder / download.value.suggested_filename)
        download.value.save_as(paths[-1])
    return paths, tab.text_content("#command")


def rows_of(path):
    return dict(np.asarray(pd.read_csv(path, dtype=str)))
