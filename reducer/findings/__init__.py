"""What is found out about a reduced script, for the report. Every statement comes from a run."""
