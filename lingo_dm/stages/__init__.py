"""The steps of `prepare` that read or write whole corpora, each mapped over shards."""
