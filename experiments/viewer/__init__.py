"""`harp view`: a read-only web app over a store, and its static export."""
