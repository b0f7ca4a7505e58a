"""The systems that HARP is compared with, each made of ordinary stages."""
