"""PassContext options, targets, pass lists and schedule primitives."""
