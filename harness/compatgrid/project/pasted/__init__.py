"""The one reader of versions and tracebacks in a text. `reader.parse_text` is the way in."""
