"""Passes that give up precision."""
