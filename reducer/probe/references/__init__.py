"""What a run of compiled code should have given, computed without the steps that are under suspicion."""
