"""Records as people and other programs read them.

It has three layers:

- What is shown. `selected.py` chooses the cells, and `report_content.py` gathers all that a report says of them.
- Documents. `grid_overview.py`, `report_document.py`, `diffs.py` and `cell_details.py` say it in the blocks of
  `text_blocks.py`, as each command does with its own result.
- Formats. A `*_renderer.py` turns any document into text. The page (`page/`) and the formats for programs
  (`*_report.py`, `badge.py`) are made from the report itself.
"""
