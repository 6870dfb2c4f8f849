"""The commands that choose trials, and what their results say."""
