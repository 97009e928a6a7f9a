"""What makes two failures the same one, and the judge that runs candidates to find out."""
