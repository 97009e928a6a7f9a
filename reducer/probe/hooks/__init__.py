"""Wrappers around TVM, torch and NumPy that report what a script does with them."""
