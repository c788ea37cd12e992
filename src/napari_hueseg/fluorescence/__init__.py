"""Finding bone and its fluorochrome labels on a dark ground."""
