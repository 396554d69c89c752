"""Turns a path into a model.

`models.load` offers the path to each plugin, and then reads it as a pickle (`unpickle`). `formats` names a file that
nobody read. `compressed` and `mlflow_folders` unwrap a file, and `trust` holds what the user has admitted by flags.
"""
