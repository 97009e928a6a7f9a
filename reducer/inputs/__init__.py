"""From the file that a user names to the text of a Python script."""
