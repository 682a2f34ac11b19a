"""Three ways to run a graph, behind one interface."""
