"""A model between the front end and the file: what the stages work on, and what verification looks into."""
