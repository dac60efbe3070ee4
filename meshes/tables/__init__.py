"""Tables: from text, workbooks and pandas to labelled datasets."""

from .grids import from_frame
from .sheets import read_text, read_workbook

__all__ = ["from_frame", "read_text", "read_workbook"]
