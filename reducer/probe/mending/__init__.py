"""Find the nodes of a model that TVM gets wrong, and for each a means of converting it rightly."""
