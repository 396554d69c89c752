"""Reads a pickle as data, in three steps that `loading.unpickle` runs in order.

1. `reader` turns the stream into arrays, containers and inert `records`. It imports and calls nothing from the file.
2. Plugins upgrade the records, from the release that saved them to the installed one.
3. `check` holds every record to the `allow_list`, and then `build` makes the objects.

`rewrite` writes the checked records as a pickle again, for `--source-python`.
"""
