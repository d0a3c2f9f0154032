"""Text for a language model: its loaders are judged by their guarantees, and not raced."""
