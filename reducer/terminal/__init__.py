"""Progress and logs on stderr, summaries on stdout."""
