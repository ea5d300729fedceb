"""From sources to a prepared folder, as a line of cached steps. `pipeline` shows the whole line.

Each corpus is read, aligned, normalized, cleaned and hashed by itself, so none of that is done again for
another seed, vocabulary or set of neighbours. The last step, `finish`, takes all corpora together. A step
returns a value and changes no argument; heavy work is a pure function of one shard, mapped through the one
Executor.
"""
