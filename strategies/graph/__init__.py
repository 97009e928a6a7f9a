"""One reducer for dataflow graphs. Relax, torch and ONNX each add only how to read and write their form."""
