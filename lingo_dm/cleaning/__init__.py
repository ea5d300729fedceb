"""Which training pairs are unfit, and why.

A rule is a `PairFilter`: a table of rows in, a mask out. The built-in `rules` and users' filters are the
same kind of thing, and each sees one corpus. Duplicates are found across corpora, so they belong to
`prepare`. `normalize` holds the few changes that are made to text.
"""
