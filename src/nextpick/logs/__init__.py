"""Log files and data frames, read into events.

`inputs` opens each, and `tables`, `jsonrows`, `xmlrows` or `arrow` splits it into `batches` of
columns. `layouts` says which column is which field, `values` undoes a file's spellings, and `rows`
passes each row through the same rules as a record from Kafka. `reader` puts these together.
"""
