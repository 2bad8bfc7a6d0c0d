"""For pip. colcon builds the package from CMakeLists.txt, because it has messages."""

from setuptools import setup

setup()
