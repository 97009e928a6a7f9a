"""Small changes to a script, each run once, with its verdict. Findings and reports read them."""
