"""The phases of one reduction besides the search itself: before it, between its rounds, and after it."""
