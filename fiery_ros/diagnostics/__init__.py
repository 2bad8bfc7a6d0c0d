"""Events in, statuses out. Nothing here decides what becomes of a frame."""
