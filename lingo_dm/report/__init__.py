"""What happened to every row: as a summary, tables, JSON and a page.

A prepared folder stores what was found while preparing. What depends on the batch settings, which do not
prepare anything again, is worked out when the report is shown, by the loader's own plan.
"""

from lingo_dm.report.report import FORMAT_VERSION, Report

__all__ = ["FORMAT_VERSION", "Report"]
