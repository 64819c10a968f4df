"""Both papers' analyses as one self-contained HTML page."""
