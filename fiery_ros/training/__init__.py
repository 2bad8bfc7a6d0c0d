"""`fiery train`."""
