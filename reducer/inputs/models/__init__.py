"""What the drivers of model files are made from: the outline of a graph, and saved or made-up inputs."""
