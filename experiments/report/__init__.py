"""The report: one page of tables and figures. `writing.py` lists its sections."""
