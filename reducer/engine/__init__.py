"""The search, and the judge that it asks. Chunking, order, caching and acceptance exist only here."""
