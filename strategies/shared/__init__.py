"""Plain data that the probe also loads, so these files need only Python 3.9's standard library."""
