"""Recognises a model's file or folder, and reads pickles."""
