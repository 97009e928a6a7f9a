"""Keep a mutilated script from damaging anything. This guards against accidents; it is no sandbox."""
