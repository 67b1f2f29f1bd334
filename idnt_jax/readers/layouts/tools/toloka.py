"""An assignments file from Toloka."""

from __future__ import annotations

from idnt_jax.readers.layouts.answers import (
    About,
    Answers,
    for_each_question,
    identify_items,
    no_answers,
    with_prefix,
    without_marked,
    without_unusable,
)
from idnt_jax.readers.names import name_key
from idnt_jax.readers.options import Options
from idnt_jax.readers.tables.columns import is_among, is_blank
from idnt_jax.readers.tables.table import Table
from idnt_jax.readers.times import find_times

_WORKER = "ASSIGNMENT:worker_id"


def is_toloka(table: Table) -> bool:
    prefixed = any(name.lower().startswith("output:") for name in table.names)
    return bool(with_prefix(table, "input")) and (prefixed or table.find(_WORKER) is not None)


def read_toloka(table: Table, options: Options) -> list[Answers]:
    worker = table.require(options.annotator or _WORKER, "--annotator")
    table = without_unusable(table, table.find("ASSIGNMENT:status"), also=["active"])
    if (verdict := table.find("ACCEPT:verdict")) is not None:
        table = without_marked(table, is_among(table.columns[verdict], ["-"]))
    if not len(table):
        return [no_answers(table.source, table.notes)]

    outputs = {
        n: cells for n, cells in with_prefix(table, "output").items() if not is_blank(cells).all()
    }
    golden = {name_key(name): cells for name, cells in with_prefix(table, "golden").items()}
    inputs = with_prefix(table, "input")
    if options.item is not None and (place := table.find(options.item)) is not None:
        inputs[options.item] = table.columns[place]
    item, notes = identify_items(inputs, table.source, options)
    base = Answers(
        table.source,
        item,
        table.columns[worker],
        item,
        table.rows,
        (*table.notes, *notes),
        time=find_times(
            table, [p for p, key in enumerate(table.keys) if key.startswith("assignment")]
        ),
        about=About(item, inputs, sure=True),
    )
    gold = {name: golden[name_key(name)] for name in outputs if name_key(name) in golden}
    return for_each_question(base, outputs, options, gold)
