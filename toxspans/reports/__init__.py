"""Renders results: the HTML report, exports, tables, plots and terminal output."""
