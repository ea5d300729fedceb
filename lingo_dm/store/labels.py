"""Rows with their origin spelt out: the columns of `to_pandas` and `export`."""

from collections.abc import Sequence

import pyarrow as pa

from lingo_dm.core.rows import DOC_NAME, LABELS, ROWS, origins
from lingo_dm.vocab import Direction


def labelled(rows: pa.Table, corpus: str, files: Sequence[tuple[str, str]], direction: Direction) -> pa.Table:
    """A ROWS table as LABELS, and then its carried columns."""
    src_lang, tgt_lang, tag = direction
    tag = tag and tag.removeprefix("<").removesuffix(">")
    name, *constants, no_doc = (
        pa.repeat(pa.scalar(text, pa.large_string()), len(rows))
        for text in (corpus, src_lang, tgt_lang, tag, None)
    )
    doc = rows[DOC_NAME] if DOC_NAME in rows.column_names else no_doc
    carried = [label for label in rows.column_names if label not in (*ROWS.names, DOC_NAME)]
    columns = [rows["src"], rows["tgt"], name, *origins(rows, files), *constants, doc]
    return pa.table([*columns, *rows.select(carried).columns], [*LABELS, *carried])
