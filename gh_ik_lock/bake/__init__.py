"""The one bake core. It takes bones and frames, and knows nothing of locks."""
