"""One reader for each library, each giving a `Model`."""
