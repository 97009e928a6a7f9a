"""The places in TVM's source that the runs point to."""
