"""The network's heads to vehicles, their paths and their tracks."""
