"""Everything that is kept in the database.

Writing records: a `batch` of rows is compared with the stored ones by `matching`, and `records` stores the
difference as `versions`, under an entry in `loads`. A `dataset` names whose history that is.
Reading them: `history` finds a load by study and time, `changes` compares two, and `trace` follows a record.
Each other module declares one kind of thing with its tables, such as the `archive` of pages, or `runs`.
"""
