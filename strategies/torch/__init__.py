"""What a PyTorch model has besides its dataflow graph."""
