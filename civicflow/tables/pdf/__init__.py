"""Reads the tables and the text of a PDF, which itself holds only letters and lines at places on a page.

1. `page` gets the words and the rules (drawn lines). `text` groups words into phrases and lines, and
   `furniture` sets running heads and page numbers aside.
2. `areas` finds the tables on a page: `framed` those within touching rules, and `unframed` the others.
3. `columns`, `header`, `rows` and `cells` turn each into a `TablePart`, one page's share of a table.
4. `find` goes through the pages, and `continuation` joins the parts into a `PdfTable`.
5. `read` chooses among the tables and checks them, as against their printed `totals`.
"""
