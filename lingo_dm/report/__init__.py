"""What happened to every row: as a summary, tables, JSON and a page."""

from lingo_dm.report.report import FORMAT_VERSION, Report

__all__ = ["FORMAT_VERSION", "Report"]
