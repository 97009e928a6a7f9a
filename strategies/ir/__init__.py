"""What Relax and TIR have besides a dataflow graph."""
