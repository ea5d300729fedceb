"""Sentence alignment: which sentences of a document and of its translation go together.

As in Gale and Church (1993), an alignment is a path of beads through a lattice. A bead is a few
consecutive sentences of each side, and its shape is their count, such as 2-1. Only a `band` of the
lattice is searched, so time is linear in the length of the text.

`first_pass` finds a rough path from lengths. As in Moore (2002), each of the later `passes` learns
from the last path, scores the beads near it (`shape_evidence`, `word_evidence`, `embedding` with
`token_links`), and finds a better one with the forward-backward algorithm (`search`), whose posteriors
are the beads' confidences. `relatedness` lowers them in passages that are no translation. `documents`
is the way in.

Constants without a stated source were chosen on the development sets of docs/documents.md.
"""
