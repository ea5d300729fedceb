"""Pairing the suspect rows of a corpus anew.

`policy` decides whether to repair, refuse or warn. `realign` finds the new pairs, as row positions.
`apply` builds the new table from them, with the record of each line that was moved or left out.
"""
