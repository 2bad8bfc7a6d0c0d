"""Replays many bags, each into a folder of its own, on processes or on a Dask cluster."""
