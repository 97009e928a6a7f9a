"""Starting, confining and ending the process in which a script runs."""
