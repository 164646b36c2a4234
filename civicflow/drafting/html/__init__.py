"""Finds the list on a web page, and its fields, headings and pager. Start at `find_lists`."""
