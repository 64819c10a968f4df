"""Log files, read into events.

`text` opens a file. `tables`, `jsonrows` and `xmlrows` split it into `batches` of columns.
`layouts` says which column is which field, `cells` undoes a file's spellings, and `reader` passes
each row through the same rules as a record from Kafka.
"""
