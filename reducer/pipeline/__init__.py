"""One reduction. Its stages, in the order in which they run: observe, flatten, reduce, verify, explain."""
