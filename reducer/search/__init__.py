"""Delta debugging. It knows nothing of TVM or of processes."""
