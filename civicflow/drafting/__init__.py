"""Drafts a study file for `civicflow new`.

`new` looks at an address or a file, and hands it to the module for that kind of source, such as
`html_source`. Each fills in a `Draft`, which is tried with a few requests before it is written.
"""
