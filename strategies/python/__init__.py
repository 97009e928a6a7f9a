"""Plain Python, for all that the other strategies leave."""
