"""What every strategy is written with: scripts, patches, facts and the order on candidates."""
