"""Sources of records, and the one `Dataset` that they all become."""
