"""Write a straight-line script from the record of a run. It is a candidate like any other."""
