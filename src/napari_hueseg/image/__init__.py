"""Reading pixels tile by tile, and the compiled filters that run on tiles."""
