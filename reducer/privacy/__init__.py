"""Keep private values out of shared files, by where they came from and not by what they look like."""
