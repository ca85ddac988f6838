"""Input pipelines, and the files of records that they read. docs/data.md describes them."""
