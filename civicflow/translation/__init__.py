"""Everything that a language model does: translations, categories, extractions and single questions.

All of them take one path, from the top of this list down:

- `translator` and `extraction` are the two kinds of `job`. Each turns a column into texts and a `question`.
- `answers` looks the texts up in the database, and plans batches for those that have no answer yet.
- `batches` sends those under the `budget`, and splits a batch that fails.
- `client` makes one request, in the form that the server takes.
"""
