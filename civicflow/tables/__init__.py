"""This package reads tables as people save them, types their cells, and writes them safely."""
