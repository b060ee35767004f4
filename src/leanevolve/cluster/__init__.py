"""Work on a Dask cluster. Its workers propose, and this machine checks, records and pays."""
