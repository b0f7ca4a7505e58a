"""The language-model agents that HARP is compared with, each written from its description."""
