"""Delta debugging, the search of a case with its judge, and the way back from a step that went wrong."""
