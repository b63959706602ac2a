"""Results laid out for readers: tables, captioned figures, a methods paragraph and one web page."""
