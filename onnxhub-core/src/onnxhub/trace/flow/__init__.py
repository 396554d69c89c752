"""Which rows are running, and what they have stored. Nothing here knows what a value is."""
