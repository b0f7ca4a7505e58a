"""Alembic migrations. Revision N takes a store to format version N."""
