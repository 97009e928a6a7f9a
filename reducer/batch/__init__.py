"""Many inputs: triage each, group them into buckets, and reduce one of each bucket."""
