"""Labelled scenes to train and to measure on: simulated, or in nuScenes' or Lyft's layout."""
