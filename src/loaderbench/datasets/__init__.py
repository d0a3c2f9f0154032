"""Turn raw data into samples. There is a reader for each kind of data, and stand-ins and downloads."""
