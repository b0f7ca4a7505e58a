"""Who plays the turns: this process, this machine's cores, or a Dask cluster."""
