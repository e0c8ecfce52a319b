"""The validation pack: its content, and that content as HTML or a workbook."""
