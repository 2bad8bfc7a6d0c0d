"""`fiery evaluate`."""
