"""Scripts that compare each table of operators with another implementation, on generated calls."""
