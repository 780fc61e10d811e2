"""Containers: each gives named branches for a range of entries, whatever they mean."""

from etmiss.io._sources.base import Source
from etmiss.io._sources.opening import open_source

__all__ = ["Source", "open_source"]
