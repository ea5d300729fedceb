"""What every other package builds on: errors, the table of rows, compiled passes over text, and workers.

Text travels as Arrow columns. A loop that Arrow has no function for is a numba `kernel` over the
column's bytes, which releases the GIL, so plain threads keep all cores busy.
"""
