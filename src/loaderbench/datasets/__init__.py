"""Raw data to samples: one reader a kind, stand-ins and downloads."""
