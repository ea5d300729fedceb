"""What a preparation keeps on disk.

The `cache` holds a folder for each finished step, named by all that the step depends on. A corpus's text
lies in `shards` of bounded size, the unit of parallel work. No row is taken out of them after repair: a
`ledger` gives each its split or the reason for dropping it. The last step's `folder` holds `token_ids`.
"""
