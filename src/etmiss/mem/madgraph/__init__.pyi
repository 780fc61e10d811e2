from .hypothesis import process as process
