"""The step graph, one goal's search state, salvage and assembly."""
