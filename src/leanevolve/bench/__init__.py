"""Problem sets, and the statistics that compare runs over them."""
