"""Running scripts: processes, scratch folders, and reading back what happened."""
